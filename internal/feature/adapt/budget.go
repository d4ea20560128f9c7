package adapt

import (
	"context"
	"slices"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// The fields of a budget's spec. Charts use the same names for their values.
const (
	maxUnavailable  = "maxUnavailable"
	minAvailable    = "minAvailable"
	unhealthyPolicy = "unhealthyPodEvictionPolicy"
)

func isAboutBudgets(k key) bool { return k.nameContains("pdb", "disruption", "budget") }

func (v *rendering) hasBudget(w *workload.Workload) bool { return len(v.Set.BudgetsOf(w)) > 0 }

// findBudgets finds the values that give a workload a budget or remove it. Charts do that in several ways, and the more
// common ones are tried first.
func (e *experimenter) findBudgets(ctx context.Context, from *rendering) (found trials) {
	s := search{from: from, wanted: slices.Concat(from.stateless(), e.workloadsWithBlockingBudget()), effect: func(w *workload.Workload, after *rendering) bool {
		now := after.workload(w.ID())
		return now != nil && after.hasBudget(now) != from.hasBudget(w)
	}}
	for _, shape := range []func(value) (trial, bool){e.budgetSwitch, budgetSpec, budgetAmount, hiddenBudgetSwitch} {
		found = append(found, slices.DeleteFunc(e.runSearch(ctx, s, e.candidates(shape)), func(t trial) bool { return t.replaces })...)
		s.wanted = found.unaffected(s.wanted)
	}
	return found
}

// budgetSwitch tries a switch such as pdb.enabled. It also sets an amount, since the switch may do nothing without one.
func (e *experimenter) budgetSwitch(v value) (trial, bool) {
	if !v.isSwitch() || !isAboutBudgets(v.key) && !isAboutBudgets(v.parent()) {
		return trial{}, false
	}
	if !v.isEmpty() || !isAboutBudgets(v.parent()) {
		return setTo(v, v.isEmpty()), true
	}
	return setTo(v, true, change{v.parent().child(maxUnavailable), 1}), true
}

// budgetSpec tries a map that is the budget's spec, and gives a budget unless it is empty.
func budgetSpec(v value) (trial, bool) {
	if _, isMap := v.current.(map[string]any); isMap && !v.isEmpty() {
		return setTo(v, nil), isAboutBudgets(v.key)
	}
	return setTo(v, map[string]any{maxUnavailable: 1}), isAboutBudgets(v.key) && v.isEmpty() && !v.isSwitch()
}

// budgetAmount tries a value such as pdb.maxUnavailable, which gives a budget by being set.
func budgetAmount(v value) (trial, bool) {
	return setTo(v, 1), v.nameContains("maxunavailable", "minavailable") && v.pathContains("pdb", "disruption", "budget") && v.isEmpty()
}

// hiddenBudgetSwitch tries a switch inside an empty map. Templates read its keys only once the map is not empty.
func hiddenBudgetSwitch(v value) (trial, bool) {
	enabled := value{key: v.child("enabled")}
	return setTo(enabled, true, change{v.child(maxUnavailable), 1}), isAboutBudgets(v.key) && v.isEmpty() && !v.isSwitch()
}

// budgetChoices returns the values with which a workload has no budget on a single node, and otherwise a budget that
// allows a drain. It returns none if the chart has no such values, or the user has set them.
func (e *experimenter) budgetChoices(ctx context.Context, p plan, from *rendering) []choice {
	budgetWith := func(fields map[string]any) *workload.Budget {
		settings := budgetSettings(p, fields)
		if settings == nil || slices.ContainsFunc(settings, func(s setting) bool { return e.setByUser(s.key) }) {
			return nil
		}
		after, err := e.renderWith(ctx, slices.Concat(from.changes, changesOn(e.cases[e.multiZone].Facts, []choice{{settings: settings}})))
		if err != nil {
			return nil
		}
		return after.validBudget(p.ID())
	}
	for _, fields := range []map[string]any{
		{}, {maxUnavailable: 1}, {maxUnavailable: 1, minAvailable: ""}, {maxUnavailable: 1, minAvailable: nil}, {minAvailable: 1},
	} {
		budget := budgetWith(fields)
		if budget == nil {
			continue
		}
		if p.Stateless() && budget.Spec.UnhealthyPodEvictionPolicy == nil {
			more := overlaid(fields, map[string]any{unhealthyPolicy: string(policyv1.AlwaysAllow)})
			if better := budgetWith(more); better != nil && better.EvictsUnhealthy() {
				fields = more
			}
		}
		return []choice{{settings: budgetSettings(p, fields), comment: budgetComment(p)}}
	}
	return nil
}

// budgetSettings makes the value that switches a budget follow the topology, and sets the given fields of the budget.
// It returns nil if the chart's values have no place for those fields.
func budgetSettings(p plan, fields map[string]any) []setting {
	t := p.budget
	toggle := setting{key: t.key, pool: poolOf(p.Workload), onSingleNode: t.current, otherwise: t.changes[0].to}
	switch {
	case t.isSwitch():
		toggle.onSingleNode, toggle.otherwise = false, true
	case !t.isEmpty():
		toggle.onSingleNode, toggle.otherwise = nil, t.current
	}
	if spec, isSpec := toggle.otherwise.(map[string]any); isSpec {
		toggle.otherwise = overlaid(spec, fields)
		return []setting{toggle}
	}
	if _, taken := fields[t.key[len(t.key)-1]]; taken || len(fields) > 0 && !isAboutBudgets(t.parent()) {
		return nil
	}
	return append([]setting{toggle}, constantSettings(changesBelow(t.parent(), fields)...)...)
}

// userConfiguresBudget reports whether the user's values set anything about a workload's budget.
func (e *experimenter) userConfiguresBudget(p plan) bool {
	return p.budget != nil && (e.setByUser(p.budget.key) || isAboutBudgets(p.budget.parent()) && e.setByUser(p.budget.parent()))
}

func budgetComment(p plan) string {
	if p.replicated() {
		return "A budget for " + p.ID().String() + ", but not on one node, where it would block every drain."
	}
	return "The budget of " + p.ID().String() + " would block a drain as the chart has it."
}

// validBudget returns a workload's budget if it is the only one, covers no other workload, allows an eviction, and
// keeps at least one of several replicas running. Otherwise it returns nil.
func (v *rendering) validBudget(id manifest.ID) *workload.Budget {
	w := v.workload(id)
	if w == nil {
		return nil
	}
	budgets := v.Set.BudgetsOf(w)
	if len(budgets) != 1 || budgets[0].SetsBothLimits() || len(v.Set.CoveredBy(budgets[0])) != len(v.Set.Of(w.Object)) {
		return nil
	}
	pods := w.Replicas * len(v.Set.Of(w.Object))
	if healthy := budgets[0].DesiredHealthy(pods); healthy >= pods || healthy == 0 && w.Replicas > 1 {
		return nil
	}
	return budgets[0]
}
