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

// fitBudgets gives each fitted workload a budget that allows a drain, or no budget on a single node.
func (f *fitter) fitBudgets() error {
	for _, budget := range f.set.Budgets {
		f.fitBudget(budget)
	}
	for _, w := range f.set.Workloads {
		needsBudget := f.pools[w].PDB && w.MaxReplicas > 1 && !w.IsHook()
		isSelectable := w.Unknown == "" || len(w.Pod.Labels) > 0
		if needsBudget && isSelectable && len(f.set.BudgetsOf(w)) == 0 {
			if err := f.addBudget(w); err != nil {
				return err
			}
		}
	}
	return nil
}

// fitBudget removes or relaxes one of the chart's budgets. It leaves the budget alone if it also covers a workload that
// no rule names.
func (f *fitter) fitBudget(budget *workload.Budget) {
	pods, wanted, stateless := 0, false, true
	for _, w := range f.set.CoveredBy(budget) {
		pool, fitted := f.pools[w]
		if !fitted {
			return
		}
		pods += w.Replicas
		wanted = wanted || pool.PDB
		stateless = stateless && w.Stateless()
	}
	if pods == 0 {
		return
	}
	if !wanted {
		f.objects = slices.DeleteFunc(f.objects, func(o *manifest.Object) bool { return o == budget.Object })
		return
	}
	spec := ensureMap(budget.Object.Object, "spec")
	if budget.SetsBothLimits() || budget.DesiredHealthy(pods) >= pods {
		delete(spec, "minAvailable")
		spec["maxUnavailable"] = int64(1)
	}
	if stateless && budget.Spec.UnhealthyPodEvictionPolicy == nil {
		f.allowUnhealthy(spec)
	}
}

func (f *fitter) allowUnhealthy(spec map[string]any) {
	if f.Facts.Supports.UnhealthyPodEvictionPolicy {
		spec["unhealthyPodEvictionPolicy"] = string(policyv1.AlwaysAllow)
	}
}

func (f *fitter) addBudget(w *workload.Workload) error {
	selector, err := runtime.DefaultUnstructuredConverter.ToUnstructured(f.exclusiveSelector(w))
	if err != nil {
		return err
	}
	spec := map[string]any{"maxUnavailable": int64(1), "selector": selector}
	// A stateful member that is not ready may be catching up, and the quorum may need it next.
	if !w.RunsAsStatefulSet() && (!w.Custom || w.Stateless()) {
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

// exclusiveSelector narrows a workload's selector until it matches no other workload's pods, since a pod under two
// budgets cannot be evicted at all.
func (f *fitter) exclusiveSelector(w *workload.Workload) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{MatchLabels: w.Pod.Labels}
	if w.Selector != nil {
		selector = w.Selector.DeepCopy()
	}
	picks := parseSelector(selector)
	for _, other := range f.set.Workloads {
		// This is w itself, or another of its shards.
		sharesBudget := other.Object == w.Object && len(f.set.BudgetsOf(other)) == 0
		if sharesBudget || other.Namespace != w.Namespace || !picks.Matches(labels.Set(other.Pod.Labels)) {
			continue
		}
		if difference, found := distinguishingRequirement(w.Pod.Labels, other.Pod.Labels); found {
			selector.MatchExpressions = append(selector.MatchExpressions, difference)
			picks = parseSelector(selector)
		}
	}
	return selector
}

func parseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing() // The apiserver will reject the workload.
	}
	return parsed
}

func distinguishingRequirement(ours, theirs map[string]string) (metav1.LabelSelectorRequirement, bool) {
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
