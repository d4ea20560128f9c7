package etcd_test

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/topoform/topoform/internal/testcluster"
)

// TestBackupAndRestore runs the shell blocks of the manual: the first takes a backup, and the rest restore it.
func TestBackupAndRestore(t *testing.T) {
	skipUnlessSlow(t)
	if _, err := exec.LookPath("kubectl"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../../docs/etcd.md"))(t), -1)
	r := startKubernetes(t, testcluster.Options{}, "a", "b", "c").newRelease(t)
	shell := func(script string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Env = []string{"KUBECONFIG=" + r.kubeconfig, "HOME=" + binDir, "PATH=" + binDir + ":" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		t.Logf("%s", out)
		check(t, err)
	}
	shell("kubectl config set-context --current --namespace " + r.namespace)
	shell(`echo '{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "etcd-backup"},
		"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}' | kubectl create -f -`)

	r.apply(0)
	w := r.write()
	w.finish(3)
	shell(string(blocks[0][1]))
	former := r.claimUID("etcd-0")
	for _, block := range blocks[1:] {
		shell(string(block[1]))
	}
	if r.claimUID("etcd-0") == former {
		t.Fatal("the old volume is still there, so the keys prove nothing")
	}
	r.holds(3, w.acknowledged)
	r.write().finish(3)
}
