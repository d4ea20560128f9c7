package etcd_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
)

// startOperator runs builtin:operator with the permissions that topoform derives for it, and returns its pod.
func (r *release) startOperator(values string) string {
	file, permissions := filepath.Join(r.TempDir(), "topoform.yaml"), filepath.Join(r.TempDir(), "rbac.yaml")
	check(r.T, os.WriteFile(file, fmt.Appendf(nil, "releases: [{name: etcd, namespace: %s, chart: 'builtin:etcd', values: [%s]}]\n", r.namespace, values), 0o600))
	check(r.T, os.WriteFile(permissions, must(r.command("rbac", "-c", file, "-o", "values").Output())(r.T), 0o600))
	r.run(0, "apply", "operator", "builtin:operator", "-f", permissions, "--set-file", "config="+file,
		"--set", "image="+operatorImage, "--set", "extraArgs={--hold-up=1s,--hold-down=2s}")
	r.awaitPod("etcd-0", "ready", testkubelet.Ready)
	return must(r.pods.List(r.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/instance=operator"}))(r.T).Items[0].Name
}

// awaitMetrics waits for a line that matches each pattern. Degraded takes two minutes.
func (r *release) awaitMetrics(operator string, patterns ...string) {
	r.Helper()
	var text []byte
	err := wait.PollUntilContextTimeout(r.Context(), time.Second, 4*time.Minute, true, func(context.Context) (bool, error) {
		response, err := http.Get("http://" + net.JoinHostPort(r.pod(operator).Status.PodIP, "8080") + "/metrics")
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		text, err = io.ReadAll(response.Body)
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			return !regexp.MustCompile("(?m)^topoform_" + pattern + "$").Match(text)
		}), err
	})
	if err != nil {
		r.Fatalf("%v: want %q in:\n%s", err, patterns, text)
	}
}

func TestOperatorTellsOfAnAlarm(t *testing.T) {
	skipUnlessSlow(t)
	r := startKubernetes(t, testcluster.Options{}, "a").newRelease(t)
	operator := r.startOperator("{quotaBytes: 4Mi}")
	r.awaitMetrics(operator, `release_healthy{.*} 1`, `etcd_quorum{.*} 1`, `etcd_member_quota_bytes{member="etcd-0".*} 4.194304e\+06`,
		`etcd_member_info{.*role="leader".*version="3.7.*zone="a"} 1`, `etcd_certificate_expiry_timestamp_seconds{certificate="CA".*`)
	r.fill(100)
	r.awaitMetrics(operator, `release_healthy{.*} 0`, `etcd_alarm{.*type="NOSPACE"} 1`, `condition{type="Degraded"} 1`)
	r.says(r.run(0, "status", "etcd"), "Degraded is True", "NOSPACE")
	r.dropBallast(1)
	r.awaitMetrics(operator, `release_healthy{.*} 1`, `condition{type="Degraded"} 0`)
	r.hasEvents("AlarmCleared", 1)
	r.write().finish(1)
	r.takeDown("etcd-0")
	r.awaitMetrics(operator, `release_healthy{.*} 0`, `etcd_quorum{.*} 0`)
}

func TestOperatorInAPod(t *testing.T) {
	skipUnlessSlow(t)
	r := startKubernetes(t, testcluster.Options{}, "a").newRelease(t)
	operator := r.startOperator("{}")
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
