package fit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

func (f *fitter) makeEvictable(rule Rule, o *manifest.Object) error {
	w := f.workload(o)
	before := *w
	ensureMap(ensureMap(o.Object, w.Paths.Metadata...), "annotations")[workload.SafeToEvict] = "true"

	pod := podSpec(w)
	written, _ := pod["tolerations"].([]any)
	delete(pod, "tolerations")
	removed := false
	for i, toleration := range w.Pod.Spec.Tolerations {
		if toleration.Key == "" {
			removed = true
		} else {
			appendTo(pod, "tolerations", written[i])
		}
	}
	for _, wanted := range rule.Tolerate {
		if slices.ContainsFunc(w.Pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&wanted) }) {
			continue
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&wanted)
		if err != nil {
			return err
		}
		appendTo(pod, "tolerations", fields)
	}
	if err := f.set.Refresh(w); err != nil || !removed || f.Nodes == nil {
		return err
	}
	return f.refuseUnschedulable(&before, w)
}

// refuseUnschedulable fails if removing the tolerations leaves no node for pods that had one. A pool that has scaled to
// zero passes, since it had no node for them before either.
func (f *fitter) refuseUnschedulable(before, after *workload.Workload) error {
	nodes, err := f.Nodes()
	if err != nil {
		return fmt.Errorf("looking for a node that is left for its pods: %w", err)
	}
	if slices.ContainsFunc(nodes, canRunOn(after)) {
		return nil
	}
	i := slices.IndexFunc(nodes, canRunOn(before))
	if i < 0 {
		return nil
	}
	taint := permanentTaintsAgainst(after, nodes[i])[0]
	return fmt.Errorf("no node would be left for its pods without their blanket toleration: node %s has the taint %s; "+
		`add {key: %s, operator: Exists} to the rule's "tolerate"`, nodes[i].Name, taint.ToString(), taint.Key)
}

func canRunOn(w *workload.Workload) func(corev1.Node) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(&w.Pod)
	return func(node corev1.Node) bool {
		matches, _ := affinity.Match(&node) // A malformed term matches nothing.
		return matches && len(permanentTaintsAgainst(w, node)) == 0
	}
}

// permanentTaintsAgainst returns the taints that keep w's pods off a node, except those that report a temporary
// condition of the node.
func permanentTaintsAgainst(w *workload.Workload, node corev1.Node) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return w.Tolerates(taint) || topology.Place(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint}}}).Worker
	})
}
