package adapt

import (
	"context"
	"slices"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// The fields of a budget. Charts that have values for them use the same names.
const (
	maxUnavailable  = "maxUnavailable"
	minAvailable    = "minAvailable"
	unhealthyPolicy = "unhealthyPodEvictionPolicy"
)

func isAboutBudgets(k key) bool { return k.named("pdb", "disruption", "budget") }

func (v *view) hasBudget(w *workload.Workload) bool { return len(v.Set.BudgetsOf(w)) > 0 }

// findBudgets finds the values that give a workload a budget or take it away. They come in several shapes, and the
// likelier ones are tried first.
func (l *lab) findBudgets(ctx context.Context, from *view) (found trials) {
	s := search{from: from, wanted: slices.Concat(from.stateless(), l.blocked()), effect: func(w *workload.Workload, after *view) bool {
		now := after.workload(w.ID())
		return now != nil && after.hasBudget(now) != from.hasBudget(w)
	}}
	for _, shape := range []func(value) (trial, bool){l.budgetSwitch, budgetSpec, budgetAmount, hiddenBudgetSwitch} {
		found = append(found, slices.DeleteFunc(l.run(ctx, s, l.candidates(shape)), func(t trial) bool { return t.replaces })...)
		s.wanted = found.unmoved(s.wanted)
	}
	return found
}

// budgetSwitch is pdb.enabled, which may do nothing without an amount.
func (l *lab) budgetSwitch(v value) (trial, bool) {
	if !v.isSwitch() || !isAboutBudgets(v.key) && !isAboutBudgets(v.parent()) {
		return trial{}, false
	}
	if !v.isEmpty() || !isAboutBudgets(v.parent()) {
		return setTo(v, v.isEmpty()), true
	}
	return setTo(v, true, change{v.parent().child(maxUnavailable), 1}), true
}

// budgetSpec is a map that is the budget's spec, and gives one unless it is empty.
func budgetSpec(v value) (trial, bool) {
	if _, isMap := v.now.(map[string]any); isMap && !v.isEmpty() {
		return setTo(v, nil), isAboutBudgets(v.key)
	}
	return setTo(v, map[string]any{maxUnavailable: 1}), isAboutBudgets(v.key) && v.isEmpty() && !v.isSwitch()
}

// budgetAmount gives a budget by being set.
func budgetAmount(v value) (trial, bool) {
	return setTo(v, 1), v.named("maxunavailable", "minavailable") && v.mentions("pdb", "disruption", "budget") && v.isEmpty()
}

// hiddenBudgetSwitch is in a map that templates look into only if it is not empty.
func hiddenBudgetSwitch(v value) (trial, bool) {
	enabled := value{key: v.child("enabled")}
	return setTo(enabled, true, change{v.child(maxUnavailable), 1}), isAboutBudgets(v.key) && v.isEmpty() && !v.isSwitch()
}

// budgetChoices returns the values with which a workload has no budget on one node, and elsewhere one that lets a drain
// through. There are none if the chart has none that do, or they are the user's.
func (l *lab) budgetChoices(ctx context.Context, p plan, from *view) []choice {
	budgetWith := func(fields map[string]any) *workload.Budget {
		settings := budgetSettings(p, fields)
		if settings == nil || slices.ContainsFunc(settings, func(s setting) bool { return l.isUsers(s.key) }) {
			return nil
		}
		after, err := l.try(ctx, slices.Concat(from.changes, changesOn(l.cases[l.zones].Facts, []choice{{settings: settings}})))
		if err != nil {
			return nil
		}
		return after.soundBudget(p.ID())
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

// budgetSettings ties the value that switches a budget to the topology, and gives the budget fields. It returns nil if the
// values have no place for those.
func budgetSettings(p plan, fields map[string]any) []setting {
	t := p.budget
	toggle := setting{key: t.key, pool: poolOf(p.Workload), onOne: t.now, onSeveral: t.changes[0].to}
	switch {
	case t.isSwitch():
		toggle.onOne, toggle.onSeveral = false, true
	case !t.isEmpty():
		toggle.onOne, toggle.onSeveral = nil, t.now
	}
	if spec, isSpec := toggle.onSeveral.(map[string]any); isSpec {
		toggle.onSeveral = overlaid(spec, fields)
		return []setting{toggle}
	}
	if _, taken := fields[t.key[len(t.key)-1]]; taken || len(fields) > 0 && !isAboutBudgets(t.parent()) {
		return nil
	}
	return append([]setting{toggle}, always(changesBelow(t.parent(), fields)...)...)
}

// hasUsersBudget reports whether the user's values say anything of a workload's budget.
func (l *lab) hasUsersBudget(p plan) bool {
	return p.budget != nil && (l.isUsers(p.budget.key) || isAboutBudgets(p.budget.parent()) && l.isUsers(p.budget.parent()))
}

func budgetComment(p plan) string {
	if p.replicated() {
		return "A budget for " + p.ID().String() + ", but not on one node, where it would block every drain."
	}
	return "The budget of " + p.ID().String() + " would block a drain as the chart has it."
}

// soundBudget returns a workload's only budget if that is for it alone, lets one pod go and, of several, keeps one.
func (v *view) soundBudget(id manifest.ID) *workload.Budget {
	w := v.workload(id)
	if w == nil {
		return nil
	}
	budgets := v.Set.BudgetsOf(w)
	if len(budgets) != 1 || budgets[0].Contradictory() || len(v.Set.CoveredBy(budgets[0])) != len(v.Set.Of(w.Object)) {
		return nil
	}
	pods := w.Replicas * len(v.Set.Of(w.Object))
	if keeps := budgets[0].Keeps(pods); keeps >= pods || keeps == 0 && w.Replicas > 1 {
		return nil
	}
	return budgets[0]
}
