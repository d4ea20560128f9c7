package check_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

// zoneScenario is a workload on three zones of one node each, which loses the zone that has most of its pods.
type zoneScenario struct {
	manifests string
	replicas  int
	// needed is how many pods have to be left, or come back, for the workload to serve.
	needed int
	// reported is whether zone-loss must report it, and so whether it must stay down.
	reported bool
}

func zoneScenarios() map[string]zoneScenario {
	// Each pod stays in its zone, as the member of a quorum does with its volume.
	const onePerZone = `topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone,
  whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]`
	quorum := func(members int) string {
		spec := fmt.Sprint("podManagementPolicy: Parallel, replicas: ", members)
		return workload("StatefulSet", "web", spec, onePerZone) + budget("b", "maxUnavailable: 1")
	}
	const onlyInA = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: topology.kubernetes.io/zone, operator: NotIn, values: [b, c]}]}]}}}`
	return map[string]zoneScenario{
		"zone-free":    {manifests: deployment(1, ""), replicas: 1, needed: 1},
		"zone-pinned":  {manifests: deployment(2, onlyInA), replicas: 2, needed: 1, reported: true},
		"zone-three":   {manifests: quorum(3), replicas: 3, needed: 2},
		"zone-of-four": {manifests: quorum(4), replicas: 4, needed: 3, reported: true},
	}
}

func (s zoneScenario) play(t *testing.T, c *testcluster.Cluster, name string) {
	objects := parse(t, s.manifests)
	findings, err := check.Run(objects, profile(t, "MultiZone", "1.34"), check.Options{})
	if got := slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Rule == "zone-loss" }); err != nil || got != s.reported {
		t.Fatalf("check reports %v (%v), want zone-loss to be %t", findings, err, s.reported)
	}

	for _, zone := range []string{"a", "b", "c"} {
		c.AddNode(t, name+"-"+zone, "site="+name, corev1.LabelTopologyZone+"="+zone)
	}
	site := &site{Cluster: c, t: t, name: name, namespace: c.Namespace(t), objects: objects}
	if err := site.apply(); err != nil {
		t.Fatal(err)
	}
	var placed map[string]int
	testcluster.Eventually(t, func() (err error) {
		placed, err = site.placement(s.replicas)
		if placed[""] > 0 {
			return fmt.Errorf("%d pods are unschedulable", placed[""])
		}
		return err
	})

	lost := name + "-a"
	for node, pods := range placed {
		if pods > placed[lost] {
			lost = node
		}
	}
	site.lose(lost)
	testcluster.Eventually(t, func() (err error) {
		placed, err = site.placement(s.replicas)
		return err
	})
	if running := s.replicas - placed[""] - placed[lost]; (running < s.needed) != s.reported {
		t.Errorf("%d pods run without the zone and %d are needed, but zone-loss is %t", running, s.needed, s.reported)
	}
}

// placement counts the pods on each node, and under "" the unschedulable ones. It fails until the scheduler has
// decided on all of them.
func (s *site) placement(replicas int) (map[string]int, error) {
	placed, decided := map[string]int{}, 0
	for _, pod := range s.pods() {
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled }) {
			placed[pod.Spec.NodeName]++
			decided++
		}
	}
	if decided != replicas {
		return nil, fmt.Errorf("the scheduler has decided on %d of %d pods", decided, replicas)
	}
	return placed, nil
}

// lose makes a node unschedulable and deletes its pods. A finalizer holds each pod until all are terminating, or the
// scheduler could place the first one's replacement while it still counts the second in the lost zone.
func (s *site) lose(node string) {
	ctx, core := s.t.Context(), s.Client.Typed.CoreV1()
	must := func(err error) {
		if err != nil {
			s.t.Fatal(err)
		}
	}
	_, err := core.Nodes().Patch(ctx, node, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
	must(err)

	pods := core.Pods(s.namespace)
	lost := slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return pod.Spec.NodeName != node })
	for _, pod := range lost {
		_, err := pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":["example.com/hold"]}}`), metav1.PatchOptions{})
		must(err)
		must(pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	}
	for _, pod := range lost {
		_, err := pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		must(err)
	}
}
