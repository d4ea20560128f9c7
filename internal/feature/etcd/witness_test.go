package etcd_test

import (
	"fmt"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

var withWitness = []string{"--set", "witnessZone=c"}

// startSites has two nodes in each of the sites a and b, and in the witness zone c.
func startSites(t *testing.T) *release {
	skipUnlessSlow(t)
	return startKubernetes(t, testcluster.Options{}, "a", "a", "b", "b", "c", "c").newRelease(t)
}

// zones has the pods by zone, and those with no node under "".
func (r *release) zones() map[string][]string {
	r.Helper()
	zones := map[string][]string{}
	for i := range 5 {
		pod, zone := r.pod("etcd-"+strconv.Itoa(i)), ""
		if pod.Spec.NodeName != "" {
			zone = must(r.Client.Typed.CoreV1().Nodes().Get(r.Context(), pod.Spec.NodeName, metav1.GetOptions{}))(r.T).Labels[corev1.LabelTopologyZone]
		}
		zones[zone] = append(zones[zone], pod.Name)
	}
	return zones
}

func (r *release) hasLayout(a, b, c int) map[string][]string {
	r.Helper()
	zones := r.zones()
	if len(zones["a"]) != a || len(zones["b"]) != b || len(zones["c"]) != c {
		r.Fatalf("the members by zone are %v, want %d, %d and %d", zones, a, b, c)
	}
	return zones
}

// pinVolumes ties each volume to the zone that its pod is in.
func (r *release) pinVolumes() {
	r.Helper()
	for zone, pods := range r.zones() {
		zonal := fmt.Appendf(nil, `{"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [
			{"matchExpressions": [{"key": %q, "operator": "In", "values": [%q]}]}]}}}}`, corev1.LabelTopologyZone, zone)
		for _, pod := range pods {
			must(r.Client.Typed.CoreV1().PersistentVolumes().
				Patch(r.Context(), "pvc-"+string(r.claimUID(pod)), types.MergePatchType, zonal, metav1.PatchOptions{}))(r.T)
		}
	}
}

func (r *release) setSiteAReachable(reachable bool) {
	r.Helper()
	taints := `[{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]`
	if reachable {
		taints = "null"
	}
	for _, node := range []string{"node-0", "node-1"} {
		must(r.Client.Typed.CoreV1().Nodes().
			Patch(r.Context(), node, types.MergePatchType, []byte(`{"spec": {"taints": `+taints+`}}`), metav1.PatchOptions{}))(r.T)
	}
}

// replacePods deletes pods in turn, and waits for the scheduler's verdict on each successor.
func (r *release) replacePods(names ...string) {
	r.Helper()
	for _, name := range names {
		former := r.pod(name).UID
		check(r.T, r.pods.Delete(r.Context(), name, metav1.DeleteOptions{}))
		r.awaitPod(name, "replaced", func(pod *corev1.Pod) bool { return pod.UID != former && len(pod.Status.Conditions) > 0 })
	}
}

func TestWitnessSiteGoesAndReturns(t *testing.T) {
	r := startSites(t)
	r.says(r.run(2, chart("apply", 5, "--set", "witnessZone=d")...), `witnessZone is "d", but no node`)
	r.apply(5, withWitness...)
	zones := r.hasLayout(2, 2, 1)
	r.lead(zones["c"][0])
	r.says(r.apply(5, withWitness...), "the leader is in the witness zone")
	if status := r.status(zones["c"][0]); status.Leader == status.Header.MemberId {
		r.Error("the witness still leads")
	}

	w := r.write()
	r.setSiteAReachable(false)
	r.replacePods(zones["a"]...)
	r.hasLayout(0, 2, 2)
	r.replacePods(zones["b"][0]) // The other site's pods must still be able to come back.
	r.hasLayout(0, 2, 2)
	w.progresses()

	r.setSiteAReachable(true)
	applied := r.apply(5, withWitness...)
	r.says(applied, "in another zone: zone c has 2 of 5 voters")
	r.neverSays(applied, "remove member")
	r.hasLayout(2, 2, 1)
	w.finish(5)
}

func TestWitnessMendsAZoneWithAMajority(t *testing.T) {
	r := startSites(t)
	r.setSiteAReachable(false)
	r.apply(5)
	r.pinVolumes()
	r.setSiteAReachable(true)
	r.AddNode(t, "node-6", testcluster.Zone+"w")
	w := r.write()
	witness := []string{"--set", "witnessZone=w"}
	r.says(r.run(1, chart("diff", 5, witness...)...), "has 3 of 5 voters")
	r.says(r.apply(5, witness...), "has 3 of 5 voters", "its volume cannot leave", "promote")
	for zone, pods := range r.zones() {
		if len(pods) > 2 {
			t.Errorf("zone %s has %v", zone, pods)
		}
	}
	w.finish(5)
}

func TestWitnessSiteIsGoneForGood(t *testing.T) {
	r := startSites(t)
	r.apply(5, withWitness...)
	lost := r.hasLayout(2, 2, 1)["a"]
	r.pinVolumes()
	w := r.write()
	r.setSiteAReachable(false)
	r.replacePods(lost...)
	r.says(r.run(2, chart("apply", 5, append(withWitness, "--timeout", "15s")...)...),
		"add nodes in another zone or unset witnessZone, and then delete its Node, its claim and its pod")

	r.AddNode(t, "node-6", testcluster.Zone+"d")
	r.AddNode(t, "node-7", testcluster.Zone+"d")
	for i, pod := range lost {
		check(t, r.Client.Typed.CoreV1().Nodes().Delete(t.Context(), "node-"+strconv.Itoa(i), metav1.DeleteOptions{}))
		check(t, r.claims.Delete(t.Context(), "data-"+pod, metav1.DeleteOptions{}))
		check(t, r.pods.Delete(t.Context(), pod, metav1.DeleteOptions{}))
	}
	r.apply(5, withWitness...)
	r.hasLayout(0, 2, 1)
	w.finish(5)

	// The other way out, for a cluster that stays with one site.
	lost = r.zones()["d"]
	r.pinVolumes()
	w = r.write()
	for _, node := range []string{"node-6", "node-7"} {
		check(t, r.Client.Typed.CoreV1().Nodes().Delete(t.Context(), node, metav1.DeleteOptions{}))
	}
	r.replacePods(lost...)
	r.run(2, chart("apply", 5, "--timeout", "10s")...)
	for _, pod := range lost {
		check(t, r.claims.Delete(t.Context(), "data-"+pod, metav1.DeleteOptions{}))
		check(t, r.pods.Delete(t.Context(), pod, metav1.DeleteOptions{}))
	}
	r.apply(5)
	w.finish(5)
}
