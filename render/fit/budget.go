package fit

import (
	"maps"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// settleBudgets leaves each fitted workload with a budget that lets a drain through, or with none.
func (f *fitting) settleBudgets() error {
	for _, budget := range f.set.Budgets {
		f.settle(budget)
	}
	for _, w := range f.set.Workloads {
		if f.replicated[w].PDB && w.MaxReplicas > 1 && (w.Unknown == "" || len(w.Pod.Labels) > 0) && len(f.set.BudgetsOf(w)) == 0 && !w.IsHook() {
			if err := f.addBudget(w); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle leaves alone a budget that also protects a workload which no rule names.
func (f *fitting) settle(budget *workload.Budget) {
	pods, wanted, stateless := 0, false, true
	for _, w := range f.set.CoveredBy(budget) {
		pool, fitted := f.replicated[w]
		if !fitted {
			return
		}
		pods, wanted, stateless = pods+w.Replicas, wanted || pool.PDB, stateless && w.Stateless()
	}
	if pods == 0 {
		return
	}
	if !wanted {
		f.objects = slices.DeleteFunc(f.objects, func(o *manifest.Object) bool { return o == budget.Object })
		return
	}
	spec := at(budget.Object.Object, "spec")
	if budget.Contradictory() || budget.Keeps(pods) >= pods {
		delete(spec, "minAvailable")
		spec["maxUnavailable"] = int64(1)
	}
	if stateless && budget.Spec.UnhealthyPodEvictionPolicy == nil {
		f.allowUnhealthy(spec)
	}
}

func (f *fitting) allowUnhealthy(spec map[string]any) {
	if f.Facts.Supports.UnhealthyPodEvictionPolicy {
		spec["unhealthyPodEvictionPolicy"] = string(policyv1.AlwaysAllow)
	}
}

func (f *fitting) addBudget(w *workload.Workload) error {
	selector, err := runtime.DefaultUnstructuredConverter.ToUnstructured(f.ownSelector(w))
	if err != nil {
		return err
	}
	spec := map[string]any{"maxUnavailable": int64(1), "selector": selector}
	if !w.RunsAsStatefulSet() && (!w.Custom || w.Stateless()) { // A member that is not ready may be catching up, and the next one that a quorum needs.
		f.allowUnhealthy(spec)
	}
	name := w.GetName()
	for slices.ContainsFunc(f.set.Budgets, func(b *workload.Budget) bool { return b.Namespace == w.Namespace && b.GetName() == name }) {
		name += "-fit"
	}
	budget := manifest.New(map[string]any{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec})
	budget.Source = w.Source
	budget.SetName(name)
	budget.SetNamespace(w.GetNamespace())
	budget.SetLabels(w.GetLabels())
	f.objects = slices.Insert(f.objects, slices.Index(f.objects, w.Object), budget)
	return f.set.Add(budget)
}

// ownSelector narrows a workload's selector until it picks no other workload's pods, since a pod
// under two budgets cannot be evicted at all.
func (f *fitting) ownSelector(w *workload.Workload) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{MatchLabels: w.Pod.Labels}
	if w.Selector != nil {
		selector = w.Selector.DeepCopy()
	}
	picks := selects(selector)
	for _, other := range f.set.Workloads {
		sharesBudget := other.Object == w.Object && len(f.set.BudgetsOf(other)) == 0 // Itself, or another shard.
		if sharesBudget || other.Namespace != w.Namespace || !picks.Matches(labels.Set(other.Pod.Labels)) {
			continue
		}
		if difference, found := tellApart(w.Pod.Labels, other.Pod.Labels); found {
			selector.MatchExpressions = append(selector.MatchExpressions, difference)
			picks = selects(selector)
		}
	}
	return selector
}

func selects(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing() // the apiserver will refuse the workload
	}
	return parsed
}

func tellApart(ours, theirs map[string]string) (metav1.LabelSelectorRequirement, bool) {
	for _, key := range slices.Sorted(maps.Keys(theirs)) {
		if value, has := ours[key]; !has || value != theirs[key] {
			return metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{theirs[key]}}, true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(ours)) {
		if _, has := theirs[key]; !has {
			return metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpExists}, true
		}
	}
	return metav1.LabelSelectorRequirement{}, false
}
