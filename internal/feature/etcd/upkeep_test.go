package etcd_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
)

func TestUpkeep(t *testing.T) {
	skipUnlessSlow(t)
	k := startKubernetes(t, testcluster.Options{}, "a", "b", "c")
	// One at a time, so that the stalls they report are their own.
	t.Run("CA", func(t *testing.T) { rotatedCA(k.newRelease(t)) })
	t.Run("defragmentation", func(t *testing.T) { fragmented(k.newRelease(t)) })
	t.Run("large defragmentation", func(t *testing.T) { largeAndFragmented(k.newRelease(t)) })
	t.Run("corruption found", func(t *testing.T) { corruptionIsFound(k.newRelease(t)) })
	t.Run("corruption", func(t *testing.T) { corrupted(k.newRelease(t)) })
	t.Run("volumes", func(t *testing.T) { grownVolumes(k.newRelease(t)) })
}

const ballastSize = 256 << 10

// fill writes ballast until so many values are stored, or the quota is reached.
func (r *release) fill(values int) {
	r.Helper()
	r.fillWith(values, ballastSize)
}

func (r *release) fillWith(values, size int) {
	r.Helper()
	r.ask("etcd-0", func(ctx context.Context, client *clientv3.Client) error {
		for ; values > 0; values-- {
			_, err := client.Put(ctx, "ballast/"+strconv.Itoa(values), strings.Repeat("x", size))
			if errors.Is(err, rpctypes.ErrNoSpace) {
				return nil
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// dropBallast deletes and compacts, and waits until the members count the pages as free.
func (r *release) dropBallast(members int) {
	r.Helper()
	r.ask("etcd-0", func(ctx context.Context, client *clientv3.Client) error {
		deleted, err := client.Delete(ctx, "ballast/", clientv3.WithPrefix())
		if err == nil {
			_, err = client.Compact(ctx, deleted.Header.Revision, clientv3.WithCompactPhysical())
		}
		if errors.Is(err, rpctypes.ErrCompacted) { // An earlier try has outlasted its timeout.
			return nil
		}
		return err
	})
	for i := range members {
		r.ask("etcd-"+strconv.Itoa(i), func(ctx context.Context, client *clientv3.Client) error {
			status, err := client.Status(ctx, client.Endpoints()[0])
			if err == nil && status.DbSizeInUse > status.DbSize/2 {
				return fmt.Errorf("%d bytes are still in use", status.DbSizeInUse)
			}
			return err
		})
	}
}

func (r *release) raise(alarm pb.AlarmType, pod string) {
	r.Helper()
	id := r.status(pod).Header.MemberId
	r.ask(pod, func(ctx context.Context, client *clientv3.Client) error {
		_, err := pb.NewMaintenanceClient(client.ActiveConnection()).
			Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: id, Alarm: alarm})
		return err
	})
}

func (r *release) hasEvents(reason string, want int) {
	r.Helper()
	events := must(r.Client.Typed.CoreV1().Events(r.namespace).List(r.Context(), metav1.ListOptions{
		FieldSelector: "involvedObject.kind=StatefulSet,reason=" + reason,
	}))(r.T)
	if len(events.Items) != want {
		r.Errorf("there are %d Events of %s, want %d", len(events.Items), reason, want)
	}
}

func (r *release) neverSays(text string, phrases ...string) {
	r.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			r.Errorf("%q should not be in:\n%s", phrase, text)
		}
	}
}

func outOfSpace(r *release) {
	quota := []string{"--set", "quotaBytes=4Mi"}
	r.apply(1, quota...)
	r.says(r.run(0, "status", "etcd"), " healthy", "etcd-0", "leader, in zone ", "version 3.7", "of 4 MiB",
		"member certificate: ", "client certificate: ", "CA certificate: ")
	r.fillWith(1000, 8<<10) // Large values leave so many free pages that defragmenting alone would make room.
	r.says(r.run(0, "status", "etcd"), "1 unhealthy", "NOSPACE alarm", "raise quotaBytes", "alarm: etcd-0 NOSPACE")
	r.says(r.run(2, chart("apply", 1, append(quota, "--timeout", "5s")...)...), "NOSPACE alarm")
	r.says(r.run(2, chart("apply", 1, "--set", "quotaBytes=2Mi")...), "leaves no room for writes")

	r.dropBallast(1)
	r.says(r.apply(1, quota...), "defragment etcd-0", "clear the NOSPACE alarm")
	r.says(r.run(0, "status", "etcd"), " healthy")
	r.hasEvents("AlarmCleared", 1)
	r.write().finish(1)
}

func raisedQuota(r *release) {
	r.apply(3, "--set", "quotaBytes=4Mi")
	r.fillWith(1000, 8<<10) // With large values the members' files differ, and only some may be full.
	steps := []string{"restart etcd-", "restart etcd-", "restart etcd-", "clear the NOSPACE alarm"}
	r.says(r.run(1, chart("diff", 3, "--set", "quotaBytes=1Gi")...), steps...)
	r.says(r.apply(3, "--set", "quotaBytes=1Gi"), steps...)
	r.write().finish(3)
}

func singleMemberWithoutWait(r *release) {
	r.apply(1, "--wait=false")
	r.write().finish(1)
	r.wipe("etcd-0")
	r.says(r.run(0, "status", "etcd"), "1 unhealthy", "no quorum answers", "restore")
}

func fragmented(r *release) {
	r.apply(3)
	r.lead("etcd-1")
	r.fill(480)
	w := r.write()
	r.dropBallast(3)
	w.finish(3)

	w = r.write()
	steps := []string{"defragment etcd-2", "defragment etcd-0", "move leadership to etcd-0", "defragment etcd-1"}
	r.says(r.run(1, chart("diff", 3)...), steps...)
	r.says(r.apply(3), steps...)
	w.finish(3)
	for i := range 3 {
		if size := r.status("etcd-" + strconv.Itoa(i)).DbSize; size > 10<<20 {
			r.Errorf("etcd-%d still has %d bytes", i, size)
		}
	}
	r.hasEvents("MemberDefragmented", 3)
	r.writesNothing(chart("apply", 3)...)
}

// A member pauses for as long as it takes to copy what it keeps.
func largeAndFragmented(r *release) {
	r.apply(3)
	const kept = 256 << 20
	value := strings.Repeat("x", 8<<10)
	for batch := range kept / (1 << 20) {
		var puts []clientv3.Op
		for i := range 128 {
			puts = append(puts, clientv3.OpPut(fmt.Sprint("kept/", batch, "/", i), value))
		}
		r.ask("etcd-0", func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Txn(ctx).Then(puts...).Commit()
			return err
		})
	}
	r.fill(2 * kept / ballastSize)
	r.dropBallast(3)
	status, w := r.status("etcd-0"), r.write()
	r.Logf("%d of %d MiB are in use", status.DbSizeInUse>>20, status.DbSize>>20)
	r.says(r.apply(3), "defragment etcd-", "defragment etcd-", "defragment etcd-")
	w.finish(3)
}

// corrupt changes a key in a member's database.
func (r *release) corrupt(pod, key string) {
	r.Helper()
	lift := r.takeDown(pod)
	database := r.kubelet.Path(r.pod(pod), "/var/lib/etcd/data/member/snap/db")
	content := must(os.ReadFile(database))(r.T)
	check(r.T, os.WriteFile(database, bytes.ReplaceAll(content, []byte(key), []byte(strings.ToUpper(key))), 0o600))
	lift()
	r.awaitPod(pod, "ready", testkubelet.Ready)
}

// Only the wait is shortened: the check is the chart's.
func corruptionIsFound(r *release) {
	often := []string{"--set", "extraArgs={--compact-hash-check-time=1s}"}
	r.apply(3, often...)
	w := r.write()
	w.finish(3)
	r.corrupt("etcd-2", w.acknowledged[0])
	r.ask("etcd-0", func(ctx context.Context, client *clientv3.Client) error {
		written, err := client.Put(ctx, "last", "")
		if err == nil {
			_, err = client.Compact(ctx, written.Header.Revision)
		}
		return err
	})
	r.awaitPod("etcd-0", "stopped by an alarm", func(pod *corev1.Pod) bool { return !testkubelet.Ready(pod) })
	r.says(r.run(0, "status", "etcd"), "1 unhealthy", "alarm: etcd-2 CORRUPT")
	r.says(r.apply(3, often...), "remove member etcd-2", "promote etcd-2")
	r.holds(3, w.acknowledged)
}

// The alarm is against a sound follower, as a corrupt leader raises it.
func corrupted(r *release) {
	r.apply(3)
	w := r.write()
	w.finish(3)
	r.corrupt("etcd-2", w.acknowledged[0])
	r.lead("etcd-2")
	sound, earlier := r.claimUID("etcd-1"), w.acknowledged

	w = r.write()
	r.raise(pb.AlarmType_CORRUPT, "etcd-1")
	r.says(r.run(0, "status", "etcd"), "1 unhealthy", "CORRUPT alarm", "alarm: etcd-1 CORRUPT")
	steps := []string{"move leadership to etcd-0", "remove member etcd-2: its data differs", "clear the CORRUPT alarm", "add etcd-2", "promote etcd-2"}
	diff := r.run(1, chart("diff", 3)...)
	r.says(diff, append([]string{"repair"}, steps...)...)
	applied := r.apply(3)
	r.says(applied, append(steps, "1 with members repaired")...)
	r.neverSays(diff+applied, "resize")
	w.finish(3)
	r.holds(3, earlier)
	if r.claimUID("etcd-1") != sound {
		r.Error("the sound member was replaced")
	}
}

func rotatedCA(r *release) {
	authorities := func(list string) []string { return chart("apply", 3, "--set", "tls.authorities={"+list+"}") }
	trusted := func() (serials []string) {
		secret := must(r.Client.Typed.CoreV1().Secrets(r.namespace).Get(r.Context(), "etcd-client", metav1.GetOptions{}))(r.T)
		for _, ca := range must(cert.ParseCertsPEM(secret.Data["ca.crt"]))(r.T) {
			serials = append(serials, ca.SerialNumber.String())
		}
		return serials
	}
	r.apply(3)
	first, former := trusted(), r.tlsConfig()
	w := r.write()
	r.says(r.run(2, chart("apply", 3, "--regenerate", "Secret/etcd-*")...), "would no longer be trusted")
	r.says(r.run(2, authorities("2,1")...), "must be trusted before it signs")

	r.says(r.run(0, authorities("1,2")...), "restart etcd-", "restart etcd-", "move leadership", "restart etcd-")
	both := trusted()
	if len(both) != 2 || both[0] != first[0] {
		r.Fatalf("the CAs went from %v to %v", first, both)
	}
	w.reload()
	r.says(r.run(2, authorities("2")...), "would no longer be trusted")
	r.neverSays(r.run(0, authorities("2,1")...), "restart etcd-")
	w.reload()
	r.says(r.run(0, authorities("2")...), "restart etcd-", "restart etcd-", "restart etcd-")
	w.finish(3)
	if last := trusted(); !slices.Equal(last, both[1:]) {
		r.Errorf("the CAs went from %v to %v", both, last)
	}
	former.RootCAs = r.tlsConfig().RootCAs
	if _, err := r.get("etcd-0", "2379", former); err == nil {
		r.Error("a certificate of the old CA is still accepted")
	}
	r.writesNothing(authorities("2")...)
	r.says(r.run(2, "rollback", "etcd", "1"), "refused, with nothing written", "rotate it in three applies")
}

func grownVolumes(r *release) {
	must(r.Client.Typed.StorageV1().StorageClasses().Create(r.Context(), &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: "growing"}, Provisioner: "example.com/disk", AllowVolumeExpansion: new(true),
	}, metav1.CreateOptions{}))(r.T)
	sized := func(size string) []string { return []string{"--set", "storage.className=growing,storage.size=" + size} }
	pods := func() (uids []types.UID) {
		for i := range 3 {
			uids = append(uids, r.pod("etcd-"+strconv.Itoa(i)).UID)
		}
		return uids
	}
	r.apply(3, sized("8Gi")...)
	w, before := r.write(), pods()
	r.apply(3, sized("16Gi")...)
	for _, said := range []string{r.run(0, "rollback", "etcd", "1"), r.apply(3, sized("8Gi")...), r.apply(3, sized("6Gi")...)} {
		r.neverSays(said, "--recreate")
	}
	r.says(r.apply(3, sized("7Gi")...), "claim template data stays at 16Gi")
	r.says(r.run(0, "rollback", "etcd", "1"), "stays at 16Gi")
	r.neverSays(r.run(2, chart("apply", 3)...), "--recreate")
	w.finish(3)
	claim := must(r.claims.Get(r.Context(), "data-etcd-0", metav1.GetOptions{}))(r.T)
	for _, spec := range []corev1.PersistentVolumeClaimSpec{claim.Spec, r.statefulSet().Spec.VolumeClaimTemplates[0].Spec} {
		if size := spec.Resources.Requests.Storage().String(); size != "16Gi" {
			r.Errorf("the size is %s", size)
		}
	}
	if !slices.Equal(before, pods()) {
		r.Error("a member was restarted")
	}
}

func TestVersions(t *testing.T) {
	skipUnlessSlow(t)
	const older = etcdImage + ":v3.6.0"
	all := maps.Clone(must(images())(t))
	all[older] = testkubelet.Image{Files: map[string]string{"/usr/local/bin/etcd": must(runGo("../../../hack/etcd/previous", "tool", "-n", "server"))(t)}}
	r := startKubernetesWith(t, testcluster.Options{}, all, "a", "b", "c").newRelease(t)
	runs := func(version string) {
		t.Helper()
		for i := range 3 {
			if got := r.status("etcd-" + strconv.Itoa(i)).Version; !strings.HasPrefix(got, version) {
				t.Fatalf("etcd-%d runs %s, want %s", i, got, version)
			}
		}
	}
	r.apply(3, "--set", "image="+older)
	runs("3.6")
	r.says(r.run(2, chart("apply", 3, "--set", "image="+etcdImage+":v3.8.0")...), "from 3.6 to 3.8 at once")
	if image := r.statefulSet().Spec.Template.Spec.Containers[0].Image; image != older {
		t.Fatalf("a refused apply left the image %s", image)
	}
	w := r.write()
	r.apply(3)
	runs("3.7")
	w.finish(3)
	earlier := w.acknowledged

	lift := r.takeDown("etcd-1")
	r.says(r.run(2, "rollback", "etcd"), "needs every member")
	lift()
	r.apply(3)
	w = r.write()
	r.says(r.run(0, "rollback", "etcd", "1"), "enable the downgrade to 3.6", "restart etcd-", "restart etcd-", "restart etcd-")
	runs("3.6")
	w.finish(3)
	r.holds(3, earlier)
}

func frozenMajority(r *release) {
	r.apply(3)
	r.signal(syscall.SIGSTOP, "etcd-0", "etcd-1", "etcd-2")
	r.says(r.run(0, "status", "etcd"), "1 unhealthy", "no quorum answers", "Delete no claim")
	r.signal(syscall.SIGCONT, "etcd-0", "etcd-1", "etcd-2")
}
