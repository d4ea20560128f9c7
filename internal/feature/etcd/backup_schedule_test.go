package etcd_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/tests3"
)

// TestOperatorBacksUp runs builtin:operator with the permissions that topoform derives for it, and restores under it.
func TestOperatorBacksUp(t *testing.T) {
	skipUnlessSlow(t)
	r, server := startKubernetes(t, testcluster.Options{}, "a").newRelease(t), tests3.Start(t)
	const to = "s3://" + tests3.Bucket + "/etcd"
	file, permissions := filepath.Join(t.TempDir(), "topoform.yaml"), filepath.Join(t.TempDir(), "rbac.yaml")
	check(t, os.WriteFile(file, fmt.Appendf(nil, `releases: [{name: etcd, namespace: %s, chart: "builtin:etcd", set: [members=3],
  backup: {schedule: "@every 3s", to: %q, keep: 2, secret: s3}}]`, r.namespace, to), 0o600))
	check(t, os.WriteFile(permissions, must(r.command("rbac", "-c", file, "-o", "values").Output())(t), 0o600))
	r.run(0, "apply", "operator", "builtin:operator", "-f", permissions, "--set-file", "config="+file, "--set", "image="+operatorImage)
	r.awaitEvents("BackupFailed", `secrets "s3" not found`, 1)
	r.s3Secret(server)
	r.awaitEvents("BackedUp", to, 1)

	w := r.write()
	w.finish(3)
	r.awaitEvents("BackedUp", to, max(4, r.countEvents("BackedUp", to)+2))
	testcluster.Eventually(t, func() error {
		stored := must(server.Client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: new(tests3.Bucket), Prefix: new("etcd/")}))(t)
		if len(stored.Contents) != 2 {
			return fmt.Errorf("%d backups are kept", len(stored.Contents))
		}
		return nil
	})
	r.says(r.run(0, "status", "etcd"), "last backup: ", "s ago", to)
	operator := must(r.pods.List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/instance=operator"}))(t).Items[0]
	response := must(http.Get(fmt.Sprintf("http://%s:%d/metrics", operator.Status.PodIP, operator.Spec.Containers[0].Ports[0].ContainerPort)))(t)
	defer response.Body.Close()
	metrics := string(must(io.ReadAll(response.Body))(t))
	for _, name := range []string{"backups_total", "backup_errors_total", "last_backup_timestamp_seconds"} {
		if series := fmt.Sprintf("topoform_etcd_%s{namespace=%q,release=\"etcd\"} ", name, r.namespace); !strings.Contains(metrics, series) || strings.Contains(metrics, series+"0\n") {
			t.Errorf("%s is missing or zero", series)
		}
	}

	for _, pod := range []string{"etcd-0", "etcd-1", "etcd-2"} {
		r.wipe(pod)
	}
	r.awaitEvents("BackupFailed", "no member can provide a snapshot", 1)
	old := r.volumes("")
	r.run(0, restore(to, "--secret", "s3", "--yes")...)
	r.holds(3, w.acknowledged)
	r.keeps(old, 3)
}

func (r *release) countEvents(reason, phrase string) int {
	events := must(r.Client.Typed.CoreV1().Events(r.namespace).List(r.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason}))(r.T).Items
	return len(slices.DeleteFunc(events, func(event corev1.Event) bool { return !strings.Contains(event.Message, phrase) }))
}

func (r *release) awaitEvents(reason, phrase string, want int) {
	r.Helper()
	testcluster.Eventually(r.T, func() error {
		if got := r.countEvents(reason, phrase); got < want {
			return fmt.Errorf("%d of %d Events %s say %q", got, want, reason, phrase)
		}
		return nil
	})
}
