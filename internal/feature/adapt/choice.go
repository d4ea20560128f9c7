package adapt

import (
	"context"
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

// choice is a group of settings that work only together, and so are kept or dropped together.
type choice struct {
	settings []setting
	// comment goes above the first setting.
	comment string
}

// setting is one value in the template of computed values.
type setting struct {
	key
	// onSingleNode is the value for a pool of one node, and otherwise is the value for any other pool.
	onSingleNode, otherwise any
	pool                    fit.Pool
	// If traffic is set, the value is the topology's trafficDistribution instead.
	traffic bool
}

func constantSettings(changes ...change) (settings []setting) {
	for _, c := range changes {
		settings = append(settings, setting{key: c.key, onSingleNode: c.to, otherwise: c.to})
	}
	return settings
}

func poolOf(w *workload.Workload) fit.Pool {
	if w.OnControlPlane() {
		return fit.ControlPlane
	}
	return fit.Workers
}

// valueFor returns the value that [setting.expression] computes from the facts.
func (s setting) valueFor(facts *topology.Facts) any {
	pool := facts.Workers
	if s.pool == fit.ControlPlane {
		pool = facts.ControlPlane
	}
	switch {
	case s.traffic:
		return facts.TrafficDistribution
	case pool.PDB:
		return s.otherwise
	}
	return s.onSingleNode
}

func changesOn(facts *topology.Facts, choices []choice) (changes []change) {
	for _, c := range choices {
		for _, s := range c.settings {
			changes = append(changes, change{s.key, s.valueFor(facts)})
		}
	}
	return changes
}

func changesBelow(parent key, fields map[string]any) (changes []change) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		changes = append(changes, change{parent.child(name), fields[name]})
	}
	return changes
}

func overlaid(base, over map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}

// choose returns the choices of replica counts, followed by the budgets, spreading and traffic settings that go with
// them.
func (e *experimenter) choose(ctx context.Context, plans []plan, counts []choice) ([]choice, error) {
	from, err := e.renderWith(ctx, changesOn(e.cases[e.multiZone].Facts, counts))
	if err != nil {
		return nil, err
	}

	var replicated []*workload.Workload
	var finders []func() []choice
	blocked := e.workloadsWithBlockingBudget()
	for _, p := range plans {
		if w := from.workload(p.ID()); p.replicated() && w != nil {
			replicated = append(replicated, w)
		}
	}
	for _, p := range plans {
		if (p.replicated() || slices.Contains(blocked, p.Workload)) && p.budget.affectsOnly(slices.Concat(replicated, blocked)) {
			finders = append(finders, func() []choice { return e.budgetChoices(ctx, p, from) })
		}
	}
	for _, find := range []func(context.Context, *rendering, []*workload.Workload) []choice{e.nodeChoices, e.zoneChoices, e.trafficChoices} {
		finders = append(finders, func() []choice { return find(ctx, from, replicated) })
	}
	found, err := parallel.Map(finders, func(find func() []choice) ([]choice, error) { return find(), nil })
	return withoutDuplicateKeys(slices.Concat(counts, slices.Concat(found...))), err
}

// withoutDuplicateKeys keeps a value that several workloads share only in the first choice that sets it.
func withoutDuplicateKeys(choices []choice) (kept []choice) {
	for _, c := range choices {
		c.settings = slices.DeleteFunc(slices.Clone(c.settings), func(s setting) bool { return anyChoiceSets(kept, s.key) })
		if len(c.settings) > 0 {
			kept = append(kept, c)
		}
	}
	return kept
}

// anyChoiceSets reports whether a choice sets the key, or a key above or below it.
func anyChoiceSets(choices []choice, k key) bool {
	return slices.ContainsFunc(choices, func(c choice) bool {
		return slices.ContainsFunc(c.settings, func(s setting) bool {
			n := min(len(s.key), len(k))
			return slices.Equal(s.key[:n], k[:n])
		})
	})
}
