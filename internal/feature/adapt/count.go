package adapt

import (
	"context"
	"slices"

	"github.com/topoform/topoform/internal/inspect/workload"
)

// stateless lists the running stateless workloads, which are the candidates for scaling.
func (v *rendering) stateless() []*workload.Workload {
	return slices.DeleteFunc(v.replicated(), func(w *workload.Workload) bool { return !w.Stateless() || w.Replicas == 0 })
}

// findCounts finds the values that set the replica counts, by raising each candidate by one.
func (e *experimenter) findCounts(ctx context.Context) trials {
	s := search{from: e.base, wanted: e.base.stateless(), effect: func(w *workload.Workload, after *rendering) bool {
		now := after.workload(w.ID())
		return now == nil || now.Replicas != w.Replicas
	}}
	isCount := func(v value) (int, bool) {
		n, isNumber := v.number()
		return n, isNumber && slices.ContainsFunc(s.wanted, func(w *workload.Workload) bool { return w.Replicas == n })
	}
	isNamed := func(v value) bool {
		return v.nameContains("replica", "instances") && !v.nameContains("replicat", "max")
	}

	found := e.runSearch(ctx, s, e.candidates(func(v value) (trial, bool) {
		n, counts := isCount(v)
		return setTo(v, max(n, 1)+1), isNamed(v) && (counts || v.current == nil || v.current == "")
	}))

	// Then try values of any name that equal a replica count. For those, a failed render or a renamed workload is no
	// evidence about replicas.
	s.wanted = found.unaffected(s.wanted)
	others := e.runSearch(ctx, s, e.candidates(func(v value) (trial, bool) {
		n, counts := isCount(v)
		return setTo(v, n+1), counts && !isNamed(v) && !v.pathContains("probe", "threshold", "seconds")
	}))
	return slices.Concat(found, slices.DeleteFunc(others, func(t trial) bool { return t.result == nil || t.replaces }))
}

// renderWithMoreReplicas renders with several replicas for each workload that has a value for its count. Some charts
// render a budget or turn on leader election only then.
func (e *experimenter) renderWithMoreReplicas(ctx context.Context, counts trials) *rendering {
	var changes []change
	for _, w := range e.base.stateless() {
		if t := counts.mostSpecific(w.ID()); t != nil && !t.replaces && w.Replicas == 1 {
			changes = append(changes, t.changes...)
		}
	}
	if len(changes) > 0 {
		if raised, err := e.renderWith(ctx, changes); err == nil && !raised.replacesWorkloadsOf(e.base) {
			return raised
		}
	}
	return e.base
}

// chooseCounts returns the choices that scale workloads. It also returns the plans, updated for the workloads whose
// count cannot be set on every topology.
func (e *experimenter) chooseCounts(ctx context.Context, plans []plan) ([]plan, []choice) {
	var counts []choice
	for _, p := range plans {
		if p.scaled {
			counts = append(counts, countChoice(p))
		}
	}
	counts, _ = e.keepValidChoices(ctx, withoutDuplicateKeys(counts))
	plans = slices.Clone(plans)
	for i, p := range plans {
		for _, s := range countChoice(p).settings {
			if p.scaled && !anyChoiceSets(counts, s.key) {
				plans[i] = p.notScaled("on some topology, " + s.path() + " would be refused or would replace an object")
			}
		}
	}
	return plans, counts
}

// countChoice makes a workload's count follow the topology. If the chart's own count is larger than two, that is kept
// on several nodes.
func countChoice(p plan) choice {
	c := choice{comment: p.ID().String() + " is safe to scale: " + p.reason + "."}
	if p.count != nil {
		c.settings = []setting{{key: p.count.key, pool: poolOf(p.Workload), onSingleNode: 1, otherwise: max(p.Replicas, 2)}}
	}
	if p.election != nil {
		c.settings = append(c.settings, constantSettings(p.election.changes...)...)
	}
	return c
}
