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

// choice is values that work only together, and are kept or dropped together.
type choice struct {
	settings []setting
	// comment goes above the first setting.
	comment string
}

// setting is one line of the template.
type setting struct {
	key
	// onOne is for a pool of one node, and onSeveral for any other.
	onOne, onSeveral any
	pool             fit.Pool
	// traffic is set, in place of those, for the topology's trafficDistribution.
	traffic bool
}

func always(changes ...change) (settings []setting) {
	for _, c := range changes {
		settings = append(settings, setting{key: c.key, onOne: c.to, onSeveral: c.to})
	}
	return settings
}

func poolOf(w *workload.Workload) fit.Pool {
	if w.OnControlPlane() {
		return fit.ControlPlane
	}
	return fit.Workers
}

// on returns what [setting.expression] prints for the facts.
func (s setting) on(facts *topology.Facts) any {
	pool := facts.Workers
	if s.pool == fit.ControlPlane {
		pool = facts.ControlPlane
	}
	switch {
	case s.traffic:
		return facts.TrafficDistribution
	case pool.PDB:
		return s.onSeveral
	}
	return s.onOne
}

func changesOn(facts *topology.Facts, choices []choice) (changes []change) {
	for _, c := range choices {
		for _, s := range c.settings {
			changes = append(changes, change{s.key, s.on(facts)})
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

// choose returns the counts with the values that go with them.
func (l *lab) choose(ctx context.Context, plans []plan, counts []choice) ([]choice, error) {
	from, err := l.try(ctx, changesOn(l.cases[l.zones].Facts, counts))
	if err != nil {
		return nil, err
	}

	var replicated []*workload.Workload
	var finders []func() []choice
	blocked := l.blocked()
	for _, p := range plans {
		if w := from.workload(p.ID()); p.replicated() && w != nil {
			replicated = append(replicated, w)
		}
	}
	for _, p := range plans {
		if (p.replicated() || slices.Contains(blocked, p.Workload)) && p.budget.movesOnly(slices.Concat(replicated, blocked)) {
			finders = append(finders, func() []choice { return l.budgetChoices(ctx, p, from) })
		}
	}
	for _, find := range []func(context.Context, *view, []*workload.Workload) []choice{l.nodeChoices, l.zoneChoices, l.trafficChoices} {
		finders = append(finders, func() []choice { return find(ctx, from, replicated) })
	}
	found, err := parallel.Map(finders, func(find func() []choice) ([]choice, error) { return find(), nil })
	return distinct(slices.Concat(counts, slices.Concat(found...))), err
}

// distinct leaves a value that workloads share to the first choice that has it.
func distinct(choices []choice) (kept []choice) {
	for _, c := range choices {
		c.settings = slices.DeleteFunc(slices.Clone(c.settings), func(s setting) bool { return sets(kept, s.key) })
		if len(c.settings) > 0 {
			kept = append(kept, c)
		}
	}
	return kept
}

// sets reports whether a choice has the key, or one above or below it.
func sets(choices []choice, k key) bool {
	return slices.ContainsFunc(choices, func(c choice) bool {
		return slices.ContainsFunc(c.settings, func(s setting) bool {
			n := min(len(s.key), len(k))
			return slices.Equal(s.key[:n], k[:n])
		})
	})
}
