package etcd_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/feature/etcd"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/tests3"
)

func restore(from string, more ...string) []string {
	return append([]string{"etcd", "restore", "etcd", "--from", from, "--timeout", "5m"}, more...)
}

func (r *release) backUp(to string, more ...string) (backup etcd.Backup) {
	r.Helper()
	cmd := r.command(append([]string{"etcd", "backup", "etcd", "--to", to, "-o", "json"}, more...)...)
	cmd.Stderr = r.Output()
	check(r.T, json.Unmarshal(must(cmd.Output())(r.T), &backup))
	return backup
}

// s3Secret makes the Secret s3, for --secret.
func (r *release) s3Secret(server *tests3.Server) {
	r.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s3"}, StringData: tests3.Variables(server.URL)}
	must(r.Client.Typed.CoreV1().Secrets(r.namespace).Create(r.Context(), secret, metav1.CreateOptions{}))(r.T)
}

// volumes maps each claim to its volume.
func (r *release) volumes(selector string) map[string]string {
	r.Helper()
	volumes := map[string]string{}
	for _, claim := range must(r.claims.List(r.Context(), metav1.ListOptions{LabelSelector: selector}))(r.T).Items {
		volumes[claim.Name] = claim.Spec.VolumeName
	}
	return volumes
}

// keeps checks that a restore has kept these volumes, and has left nothing of its own.
func (r *release) keeps(old map[string]string, members int) {
	r.Helper()
	testcluster.Eventually(r.T, func() error {
		for _, claim := range must(r.claims.List(r.Context(), metav1.ListOptions{}))(r.T).Items {
			if claim.Status.Phase != corev1.ClaimBound {
				return fmt.Errorf("claim %s is %s", claim.Name, claim.Status.Phase)
			}
		}
		return nil
	})
	kept := r.volumes(etcd.ReplacedLabel + "=etcd")
	if !slices.Equal(slices.Sorted(maps.Values(kept)), slices.Sorted(maps.Values(old))) {
		r.Fatalf("the volumes were %v, and those kept are %v", old, kept)
	}
	pods := must(r.pods.List(r.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/instance!=operator"}))(r.T).Items
	if all := r.volumes(""); len(all) != len(old)+members || len(pods) != members {
		r.Fatalf("there are %d pods, and the claims %v", len(pods), all)
	}
}

// TestBackupAndRestore takes a lone member back to a backup in a directory.
func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	r, dir := startKubernetes(t, testcluster.Options{}, "a").newRelease(t), t.TempDir()
	r.says(r.run(2, "etcd", "backup", "etcd", "--to", dir), "has no release of builtin:etcd named etcd")
	r.apply(1)
	r.says(r.run(0, "status", "etcd"), "last backup: none")
	file := filepath.Join(t.TempDir(), "topoform.yaml")
	check(t, os.WriteFile(file, []byte("releases: [{name: etcd, namespace: elsewhere, chart: 'builtin:etcd'}]"), 0o600))
	r.says(r.run(2, "etcd", "backup", "etcd", "--to", dir, "-c", file), "puts release etcd in namespace elsewhere")
	before := r.write()
	before.finish(1)
	backup := r.backUp(dir)
	r.says(r.run(0, "status", "etcd"), "last backup: ", " ago, in ", backup.Location)
	after := r.write()
	after.finish(1)
	old, status := r.volumes(""), r.status("etcd-0")

	content, cut := must(os.ReadFile(backup.Location))(t), filepath.Join(t.TempDir(), "cut.db")
	check(t, os.WriteFile(cut, content[:len(content)/2], 0o600))
	r.says(r.run(2, restore(cut, "--force", "--yes")...), "cut off")
	r.says(r.run(2, restore(dir, "--yes")...), "has a quorum", "--force")
	r.says(r.run(2, restore(dir, "--force")...), fmt.Sprintf("lost: every write after revision %d", backup.Revision), "kept: the volume of data-etcd-0", "--yes")
	r.says(r.run(2, "etcd", "restore", "etcd", "--cancel"), "no restore is under way")
	if !maps.Equal(old, r.volumes("")) {
		t.Fatal("a refusal has changed the claims")
	}

	r.says(r.run(0, restore(dir, "--force", "--yes")...), "is restored from "+backup.Location, "old-data-etcd-0-")
	r.keeps(old, 1)
	r.hasEvents("RestoreBegun", 1)
	r.awaitEvents("RestoreStepTaken", "stop the members", 1)
	r.hasEvents("Restored", 1)
	r.holds(1, before.acknowledged)
	r.ask("etcd-0", func(ctx context.Context, client *clientv3.Client) error {
		later, err := client.Get(ctx, after.acknowledged[0])
		if err != nil {
			return err
		}
		if later.Count > 0 || later.Header.Revision <= status.Header.Revision || later.Header.ClusterId == status.Header.ClusterId {
			t.Errorf("the old cluster was at %v, and the restored one answers %v", status.Header, later)
		}
		if watched := <-client.Watch(ctx, "key/", clientv3.WithRev(status.Header.Revision)); watched.CompactRevision == 0 {
			t.Errorf("a watch from before the restore goes on: %v", watched.Err())
		}
		return nil
	})
	r.says(r.apply(1), "revision 1")
}

func TestRecovery(t *testing.T) {
	skipUnlessSlow(t)
	k, server := startKubernetes(t, testcluster.Options{}, "a", "b", "c"), tests3.Start(t)
	for name, scenario := range map[string]func(*release){
		"survivor":            func(r *release) { fromSurvivor(r, runOnce) },
		"survivor killed":     func(r *release) { fromSurvivor(r, runKilled) },
		"all lost":            func(r *release) { fromLastBackup(r, server, runOnce) },
		"all lost killed":     func(r *release) { fromLastBackup(r, server, runKilled) },
		"follower":            fromFollower,
		"restarted survivors": fromRestartedSurvivors,
		"new release":         intoNewRelease,
		"cancelled":           cancelledRestore,
	} {
		t.Run(name, func(t *testing.T) { scenario(k.newRelease(t)) })
	}
}

func runOnce(r *release, args []string) {
	r.run(0, args...)
}

// runKilled kills a command after each step, and applies the release in between for as long as that is refused.
func runKilled(r *release, args []string) {
	kills := 0
	for ; !r.runUntil(args, isRestoreStep); kills++ {
		record := must(r.Client.Typed.CoreV1().ConfigMaps(r.namespace).Get(r.Context(), "etcd-members", metav1.GetOptions{}))(r.T)
		if journal := record.Annotations["topoform.io/restore"]; journal == "" {
			break // It had finished by the time of the signal.
		} else if !strings.Contains(journal, `"grow"`) {
			r.says(r.run(2, chart("apply", 3)...), "a restore has been under way", "topoform etcd restore etcd")
		}
	}
	r.Logf("it was killed %d times", kills)
	if kills < 12 {
		r.Error("that is too few to be every step")
	}
}

func isRestoreStep(line string) bool {
	return strings.HasPrefix(line, "StatefulSet/etcd: ") && !strings.Contains(line, "waiting") && !strings.Contains(line, "resuming")
}

// runUntil kills a command at the first line that matches. It reports whether the command ended well before that.
func (r *release) runUntil(args []string, match func(line string) bool) bool {
	r.Helper()
	cmd := r.command(args...)
	lines := bufio.NewScanner(must(cmd.StderrPipe())(r.T))
	check(r.T, cmd.Start())
	for lines.Scan() {
		r.Log(lines.Text())
		if match(lines.Text()) {
			_, _ = cmd.Process.Kill(), cmd.Wait()
			return false
		}
	}
	check(r.T, cmd.Wait())
	return true
}

// The client is still writing as the second volume goes, and on through the restore.
func fromSurvivor(r *release, run func(*release, []string)) {
	r.apply(3)
	r.lead("etcd-1") // A follower can only have what has reached it.
	w := r.write()
	r.wipe("etcd-0")
	w.progresses()
	r.wipe("etcd-2")
	old := r.volumes("")
	r.says(r.run(2, chart("apply", 3, "--timeout", "20s")...), "no quorum answers", "topoform etcd restore etcd -n "+r.namespace+" --from survivor")
	if backup := r.backUp(r.TempDir()); backup.Member != "etcd-1" || len(backup.Warnings) != 1 {
		r.Errorf("with no quorum the backup is %+v", backup)
	}
	run(r, restore("survivor", "--yes"))
	w.finish(3)
	r.keeps(old, 3)
}

// A follower that made the majority has every write in its log, but may not have heard that the last was committed.
func fromFollower(r *release) {
	r.apply(3)
	r.lead("etcd-0")
	w := r.write()
	r.wipe("etcd-2")
	w.progresses()
	r.wipe("etcd-0")
	w.stop()
	r.says(r.run(0, restore("survivor", "--yes")...), "source: etcd-1", "lost: any write after revision", "if etcd-1 was the last leader")
	last := len(w.acknowledged) - 1
	r.holds(3, w.acknowledged[:last])
	r.ask("etcd-0", func(ctx context.Context, client *clientv3.Client) error {
		found, err := client.Get(ctx, w.acknowledged[last])
		if err == nil {
			r.Logf("%d of %d acknowledged writes came back", int64(last)+found.Count, last+1)
		}
		return err
	})
}

func fromLastBackup(r *release, server *tests3.Server, run func(*release, []string)) {
	r.s3Secret(server)
	r.apply(3)
	const to = "s3://" + tests3.Bucket + "/etcd"
	w := r.write()
	r.backUp(to, "--secret", "s3")
	w.progresses()
	saved := w.count.Load()
	r.backUp(to, "--secret", "s3")
	w.stop()
	for _, pod := range []string{"etcd-0", "etcd-1", "etcd-2"} {
		r.wipe(pod)
	}
	old := r.volumes("")
	r.says(r.run(2, restore("survivor", "--yes")...), "restore a backup")
	run(r, restore(to, "--secret", "s3", "--yes"))
	r.holds(3, w.acknowledged[:saved])
	r.keeps(old, 3)
	r.write().finish(3)
}

// A member that restarts with no quorum serves no client. Of five, one such is behind and one is ahead.
func fromRestartedSurvivors(r *release) {
	r.apply(5)
	r.lead("etcd-3")
	w := r.write()
	liftBehind := r.takeDown("etcd-1")
	w.progresses()
	w.stop()
	for _, pod := range []string{"etcd-0", "etcd-2", "etcd-4"} {
		r.wipe(pod)
	}
	liftBehind()
	r.takeDown("etcd-3")()
	testcluster.Eventually(r.T, func() error {
		said, _ := r.command(restore("survivor")...).CombinedOutput()
		if !strings.Contains(string(said), "etcd-1 is at revision") || !strings.Contains(string(said), "source: etcd-3") {
			return errors.New(string(said))
		}
		return nil
	})
	backup := r.backUp(r.TempDir())
	if backup.Member != "etcd-3" {
		r.Errorf("the backup is %+v", backup)
	}
	r.run(0, restore("survivor", "--yes")...)
	r.holds(5, w.acknowledged)

	other := r.newRelease(r.T)
	other.apply(1)
	other.run(0, restore(backup.Location, "--force", "--yes")...)
	other.holds(1, w.acknowledged)
}

// The backup has an alarm in it, and the new release no TLS.
func intoNewRelease(r *release) {
	r.apply(1)
	w, dir := r.write(), r.TempDir()
	w.finish(1)
	id := r.status("etcd-0").Header.MemberId
	r.ask("etcd-0", func(ctx context.Context, client *clientv3.Client) error {
		_, err := pb.NewMaintenanceClient(client.ActiveConnection()).
			Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: id, Alarm: pb.AlarmType_NOSPACE})
		return err
	})
	backup := r.backUp(dir)

	other := r.newRelease(r.T)
	other.apply(1, "--set", "tls.enabled=false")
	other.says(other.run(2, restore(dir, "--force", "--yes")...), "name the file", backup.Location)
	other.says(other.run(0, restore(backup.Location, "--force", "--yes")...), "lost: all that this cluster holds", "disarm")
	other.holds(1, w.acknowledged)
	other.write().finish(1)

	// A second restore of the same backup must not go back in revisions either.
	revision := other.status("etcd-0").Header.Revision
	other.wipe("etcd-0")
	other.run(0, restore(backup.Location, "--yes")...)
	if again := other.status("etcd-0").Header.Revision; again <= revision {
		r.Errorf("the revision has gone from %d to %d", revision, again)
	}
}

func cancelledRestore(r *release) {
	r.apply(1)
	w, admin := r.write(), r.kubeconfig
	old := r.volumes("")
	r.kubeconfig = r.User(r.T, "no-volumes", rbacv1.PolicyRule{
		Verbs: []string{"*"}, APIGroups: []string{"", "apps"},
		Resources: strings.Fields("pods pods/portforward secrets configmaps persistentvolumeclaims statefulsets statefulsets/scale"),
	}).Kubeconfig
	r.says(r.run(2, restore("survivor", "--force", "--yes")...), "permissions that you lack: get persistentvolumes, update persistentvolumes")
	r.kubeconfig = admin

	r.runUntil(restore("survivor", "--force", "--yes"), func(line string) bool { return strings.Contains(line, "start pod") })
	r.says(r.run(2, restore(r.TempDir(), "--yes")...), "--from survivor", "--cancel")
	r.says(r.run(0, "status", "etcd"), "a restore has been under way")
	r.run(0, "etcd", "restore", "etcd", "--cancel")
	r.apply(1)
	w.finish(1)
	if !maps.Equal(old, r.volumes("")) {
		r.Errorf("the claims were %v, and are %v", old, r.volumes(""))
	}
}

// TestBackupOfAGibibyte reads the peak of memory from the kernel.
func TestBackupOfAGibibyte(t *testing.T) {
	skipUnlessSlow(t)
	r := startKubernetes(t, testcluster.Options{}, "a").newRelease(t)
	r.s3Secret(tests3.Start(t))
	r.apply(1, "--set", "extraArgs={--unsafe-no-fsync,--snapshot-count=100}")
	value := strings.Repeat("x", 1<<20)
	for i := range 32 {
		r.ask("etcd-0", func(ctx context.Context, client *clientv3.Client) (err error) {
			for j := 0; j < 32 && err == nil; j++ {
				_, err = client.Put(ctx, fmt.Sprint(i, "/", j), value)
			}
			return err
		})
	}
	for _, to := range []string{t.TempDir(), "s3://" + tests3.Bucket} {
		cmd := r.command("etcd", "backup", "etcd", "--to", to, "--secret", "s3", "-o", "json")
		var output strings.Builder
		cmd.Stdout, cmd.Stderr = &output, t.Output()
		peak, took := peakMemory(t, cmd)
		var backup etcd.Backup
		check(t, json.Unmarshal([]byte(output.String()), &backup))
		t.Logf("%s took %v and %d MiB of memory", backup, took, peak>>20)
		if backup.Bytes < 1<<30 || peak >= 100<<20 {
			t.Error("want at least 1 GiB, with under 100 MiB")
		}
	}
}

// peakMemory follows a command's high-water mark. The one in its rusage would start from that of this process.
func peakMemory(t *testing.T, cmd *exec.Cmd) (bytes int64, took time.Duration) {
	check(t, cmd.Start())
	began, ended := time.Now(), make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
			bytes = must(strconv.ParseInt(strings.Fields(rest)[0], 10, 64))(t) << 10
		}
		select {
		case err := <-ended:
			check(t, err)
			if bytes == 0 {
				t.Fatal("the kernel tells of no memory")
			}
			return bytes, time.Since(began).Round(time.Second / 10)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
