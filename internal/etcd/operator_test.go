package etcd_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testcluster"
	"github.com/topoform/topoform/internal/testkubelet"
)

// TestOperatorInAPod runs builtin:operator with the rights that topoform derives for it.
func TestOperatorInAPod(t *testing.T) {
	skipUnlessSlow(t)
	r := startKubernetes(t, testcluster.Options{}, "a").newRelease(t)
	file, rights := filepath.Join(t.TempDir(), "topoform.yaml"), filepath.Join(t.TempDir(), "rbac.yaml")
	check(t, os.WriteFile(file, fmt.Appendf(nil, "releases: [{name: etcd, namespace: %s, chart: 'builtin:etcd'}]\n", r.namespace), 0o600))
	check(t, os.WriteFile(rights, must(r.command("rbac", "-c", file, "-o", "values").Output())(t), 0o600))
	r.run(0, "apply", "operator", "builtin:operator", "-f", rights, "--set-file", "config="+file,
		"--set", "image="+operatorImage, "--set", "extraArgs={--hold-up=1s,--hold-down=2s}")
	r.awaitPod("etcd-0", "ready", testkubelet.Ready)
	operator := must(r.pods.List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/instance=operator"}))(t).Items[0].Name
	w := r.write()

	r.AddNode(t, "node-1", testcluster.Zone+"b")
	r.AddNode(t, "node-2", testcluster.Zone+"c")
	r.awaitPod(operator, "restarted after exit 0", func(pod *corev1.Pod) bool {
		container := pod.Status.ContainerStatuses[0]
		return container.RestartCount > 0 && container.LastTerminationState.Terminated.ExitCode == 0
	})
	r.awaitPod("etcd-1", "ready", testkubelet.Ready)
	r.awaitPod("etcd-2", "ready", testkubelet.Ready)
	r.hasMembers(3, 0)

	r.wipe("etcd-1")
	r.awaitPod("etcd-1", "ready again", testkubelet.Ready)
	w.finish(3)
	if slices.ContainsFunc(r.Audit(t), func(request testcluster.Request) bool { return request.Subresource == "portforward" }) {
		t.Error("the operator used port-forward, though it runs in the cluster")
	}
}
