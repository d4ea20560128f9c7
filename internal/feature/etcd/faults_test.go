package etcd_test

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
)

func TestFaults(t *testing.T) {
	skipUnlessSlow(t)
	startKubernetes(t, testcluster.Options{}, "a", "b", "c").scenarios(t, map[string]func(*release){
		"learner never starts":      learnerNeverStarts,
		"voter is down":             voterIsDown,
		"grown founder is wiped":    firstMemberIsWipedAfterGrowth,
		"lone member is wiped":      loneMemberIsWiped,
		"removed by hand":           memberRemovedByHand,
		"no port-forward":           noPortForward,
		"bad template":              badTemplate,
		"rolled back":               rolledBack,
		"scaled by hand":            scaledByHand,
		"invalid traffic":           refusedTrafficDistribution("Nearest", "TrafficDistributionRejected"),
		"frozen":                    frozenMajority,
		"raised quota":              raisedQuota,
		"no waiting":                noWaiting,
		"three founders left alone": killedDuringBootstrap(3),
		"another cluster":           anotherCluster,
		"reinstalled":               reinstalledOnKeptVolumes,
	})
}

func learnerNeverStarts(r *release) {
	r.apply(3)
	w := r.write()
	lift := r.stall("etcd-3")
	r.says(r.run(2, chart("apply", 5, "--timeout", "45s")...), "add etcd-3 as a learner", "learner etcd-3 is down")
	r.hasMembers(3, 1)
	r.says(r.run(0, "status", "etcd"), "etcd-3", "learner, down")
	w.progresses()
	r.awaitDisruptions(0)
	if err := r.tryEviction("etcd-0"); !apierrors.IsTooManyRequests(err) {
		r.Errorf("a voter could be evicted in the middle of a resize: %v", err)
	}
	r.says(r.apply(3), "remove member etcd-3", "set replicas to 3")
	r.says(r.run(2, chart("apply", 5, "--timeout", "45s")...), "add etcd-3 as a learner")
	lift()
	r.says(r.apply(5), "promote etcd-3", "promote etcd-4")
	w.finish(5)
}

func (r *release) takeDown(pod string) (lift func()) {
	r.Helper()
	lift = r.stall(pod)
	r.signal(syscall.SIGKILL, pod)
	r.awaitPod(pod, "down", func(pod *corev1.Pod) bool { return !testkubelet.Ready(pod) })
	return lift
}

func voterIsDown(r *release) {
	r.apply(3)
	r.lead("etcd-1")
	w := r.write()
	lift := r.takeDown("etcd-0")
	for _, members := range []int{1, 5} {
		r.says(r.run(2, chart("apply", members)...), "would put the quorum at risk while etcd-0 is down")
	}
	if wanted := r.statefulSet().Annotations["topoform.io/members"]; wanted != "3" {
		r.Errorf("a refused apply left the wanted size at %s", wanted)
	}
	lift()
	w.finish(3)
}

// wipe empties a member's volume, and leaves its claim and its pod as they are.
func (r *release) wipe(pod string) {
	r.Helper()
	lift := r.takeDown(pod)
	check(r.T, r.kubelet.Erase(r.pod(pod), "/var/lib/etcd/data"))
	lift()
	r.awaitRefusalToStart(pod)
}

// Its bootstrap settings name it alone, so with them it would elect itself and accept writes.
func firstMemberIsWipedAfterGrowth(r *release) {
	r.apply(1)
	r.apply(3)
	w := r.write()
	claim := r.claimUID("etcd-0")
	r.signal(syscall.SIGSTOP, "etcd-1", "etcd-2")
	r.wipe("etcd-0")
	// A look at the members takes most of the timeout, and may fall in the moment for which etcd-0 runs between two exits.
	var said string
	for tries := 0; tries < 3 && !strings.Contains(said, "its volume is empty"); tries++ {
		said = r.run(2, chart("apply", 3, "--timeout", "50s")...)
	}
	r.says(said, "no quorum answers", "etcd-0 is down (its volume is empty)")
	r.signal(syscall.SIGCONT, "etcd-1", "etcd-2")
	r.says(r.apply(3), "remove member etcd-0: it has lost its data", "promote etcd-0")
	w.finish(3)
	if r.claimUID("etcd-0") != claim {
		r.Error("an empty volume was deleted")
	}
}

func loneMemberIsWiped(r *release) {
	r.apply(1, "--set", "tls.enabled=false")
	r.write().finish(1)
	r.says(r.run(2, chart("apply", 1)...), "tls.enabled cannot change")
	r.wipe("etcd-0")
	r.says(r.run(2, chart("apply", 1, "--set", "tls.enabled=false", "--timeout", "15s")...), "etcd-0 is down (its volume is empty)")
}

func memberRemovedByHand(r *release) {
	r.apply(3)
	w := r.write()
	id := r.status("etcd-1").Header.MemberId
	r.ask("etcd-0", func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.MemberRemove(ctx, id)
		return err
	})
	r.says(r.apply(3), "delete the volume that etcd-1 had", "add etcd-1 as a learner", "promote etcd-1")
	w.finish(3)

	r.raise(pb.AlarmType_CORRUPT, "etcd-2")
	r.says(r.run(0, "status", "etcd"), "alarm: etcd-2 CORRUPT")
}

func noPortForward(r *release) {
	all := []string{"*"}
	r.kubeconfig = r.User(r.T, "no-port-forward",
		rbacv1.PolicyRule{Verbs: all, APIGroups: []string{"apps", "policy", "autoscaling", "coordination.k8s.io"}, Resources: all},
		rbacv1.PolicyRule{Verbs: all, APIGroups: []string{""}, Resources: strings.Fields(
			"pods nodes namespaces services secrets configmaps events persistentvolumeclaims")},
	).Kubeconfig
	r.says(r.apply(1), "were not checked", "pods/portforward")
	r.says(r.run(2, chart("apply", 3)...), "stay as they are", "pods/portforward")
	r.hasMembers(1, 0)
	r.wipe("etcd-0") // Its bootstrap has finished all the same.
}

func badTemplate(r *release) {
	r.apply(3)
	r.lead("etcd-0")
	w := r.write()
	others := [2]types.UID{r.pod("etcd-0").UID, r.pod("etcd-1").UID}
	r.says(r.run(2, chart("apply", 3, "--set", "extraArgs={--election-timeout=1}", "--timeout", "45s")...), "is not restarted while etcd-2 is down")
	if others != [2]types.UID{r.pod("etcd-0").UID, r.pod("etcd-1").UID} {
		r.Fatal("the bad template reached a second member")
	}
	r.says(r.apply(3, "--set", "quotaBytes=1000000000"), "restart etcd-2", "restart etcd-1", "move leadership", "restart etcd-0")
	w.finish(3)
	if quota := r.status("etcd-0").DbSizeQuota; quota != 1e9 {
		r.Errorf("the quota is %d", quota)
	}
}

func rolledBack(r *release) {
	r.apply(1)
	r.apply(3)
	r.says(r.run(0, "rollback", "etcd", "1"), "stays at 3 members")
	r.hasMembers(3, 0)
	r.awaitEvictable("etcd-0")
}

func scaledByHand(r *release) {
	r.apply(3)
	w := r.write()
	must(r.Client.Typed.AppsV1().StatefulSets(r.namespace).
		Patch(r.Context(), "etcd", types.MergePatchType, []byte(`{"spec":{"replicas":1}}`), metav1.PatchOptions{}))(r.T)
	r.awaitPod("etcd-0", "without a quorum", func(pod *corev1.Pod) bool { return !testkubelet.Ready(pod) })
	r.says(r.apply(3), "set replicas to 3")
	w.finish(3)
}

func noWaiting(r *release) {
	lift := r.stall("etcd-0")
	r.says(r.run(2, chart("apply", 1, "--wait=false", "--timeout", "15s")...), "not bootstrapped yet")
	lift()
	r.refusesWrites("etcd-0")
	r.says(r.run(0, "status", "etcd"), "1 unhealthy", "the bootstrap has not finished")
	r.says(r.apply(3, "--wait=false"), "promote etcd-2")
	r.write().finish(3)
}

// Its pod is ready, as it would be on the volume of another cluster.
func anotherCluster(r *release) {
	r.apply(1)
	must(r.Client.Typed.CoreV1().ConfigMaps(r.namespace).Patch(r.Context(), "etcd-members", types.MergePatchType,
		[]byte(`{"metadata":{"annotations":{"topoform.io/cluster-id":"1"}}}`), metav1.PatchOptions{}))(r.T)
	r.says(r.run(0, "status", "etcd"), "1 unhealthy", "it belongs to cluster")
}

func reinstalledOnKeptVolumes(r *release) {
	r.apply(1)
	w := r.write()
	w.finish(1)
	r.delete()
	r.apply(3) // The two new pods must not found a cluster of their own.
	r.holds(3, w.acknowledged)
	r.delete()
	r.apply(0, "--topology", "SingleReplica")
	r.holds(3, w.acknowledged)

	// With the last claim goes the record, which would keep a new cluster from being bootstrapped.
	r.delete()
	check(r.T, r.claims.DeleteCollection(r.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	testcluster.Eventually(r.T, func() error {
		if _, err := r.Client.Typed.CoreV1().ConfigMaps(r.namespace).Get(r.Context(), "etcd-members", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.New("the record is still there")
		}
		return nil
	})
	r.apply(3)
	r.write().finish(3)
}

func (r *release) delete() {
	r.Helper()
	r.run(0, "delete", "etcd")
	testcluster.Eventually(r.T, func() error {
		pods, err := r.pods.List(r.Context(), metav1.ListOptions{})
		if err == nil && len(pods.Items) > 0 {
			return errors.New("pods are left")
		}
		return err
	})
}
