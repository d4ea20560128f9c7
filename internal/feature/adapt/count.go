package adapt

import (
	"context"
	"slices"

	"github.com/topoform/topoform/internal/inspect/workload"
)

// stateless lists the workloads that may turn out to be safe to scale.
func (v *view) stateless() []*workload.Workload {
	return slices.DeleteFunc(v.replicated(), func(w *workload.Workload) bool { return !w.Stateless() || w.Replicas == 0 })
}

// findCounts finds the values that set how many replicas a workload runs, by raising them by one.
func (l *lab) findCounts(ctx context.Context) trials {
	s := search{from: l.base, wanted: l.base.stateless(), effect: func(w *workload.Workload, after *view) bool {
		now := after.workload(w.ID())
		return now == nil || now.Replicas != w.Replicas
	}}
	isCount := func(v value) (int, bool) {
		n, isNumber := v.number()
		return n, isNumber && slices.ContainsFunc(s.wanted, func(w *workload.Workload) bool { return w.Replicas == n })
	}
	isNamed := func(v value) bool { return v.named("replica", "instances") && !v.named("replicat", "max") }

	found := l.run(ctx, s, l.candidates(func(v value) (trial, bool) {
		n, counts := isCount(v)
		return setTo(v, max(n, 1)+1), isNamed(v) && (counts || v.now == nil || v.now == "")
	}))

	// Any other name will do, if the number is right. But then a refusal or a new name says nothing of replicas.
	s.wanted = found.unmoved(s.wanted)
	others := l.run(ctx, s, l.candidates(func(v value) (trial, bool) {
		n, counts := isCount(v)
		return setTo(v, n+1), counts && !isNamed(v) && !v.mentions("probe", "threshold", "seconds")
	}))
	return slices.Concat(found, slices.DeleteFunc(others, func(t trial) bool { return t.view == nil || t.replaces }))
}

// raise returns the experiment in which each workload that has a value for it runs several replicas. Only then do some
// charts show a budget or leader election.
func (l *lab) raise(ctx context.Context, counts trials) *view {
	var changes []change
	for _, w := range l.base.stateless() {
		if t := counts.narrowest(w.ID()); t != nil && !t.replaces && w.Replicas == 1 {
			changes = append(changes, t.changes...)
		}
	}
	if len(changes) > 0 {
		if raised, err := l.try(ctx, changes); err == nil && !raised.replaces(l.base) {
			return raised
		}
	}
	return l.base
}

// chooseCounts returns the values that scale workloads, and the plans with those given up for which they do not hold
// on every topology.
func (l *lab) chooseCounts(ctx context.Context, plans []plan) ([]plan, []choice) {
	var counts []choice
	for _, p := range plans {
		if p.scaled {
			counts = append(counts, countChoice(p))
		}
	}
	counts, _ = l.keepSound(ctx, distinct(counts))
	plans = slices.Clone(plans)
	for i, p := range plans {
		for _, s := range countChoice(p).settings {
			if p.scaled && !sets(counts, s.key) {
				plans[i] = p.left("on some topology, " + s.path() + " would be refused or would replace an object")
			}
		}
	}
	return plans, counts
}

// countChoice ties a workload's count to the topology. A larger count of the chart's own stays wherever there is room.
func countChoice(p plan) choice {
	c := choice{comment: p.ID().String() + " is safe to scale: " + p.reason + "."}
	if p.count != nil {
		c.settings = []setting{{key: p.count.key, pool: poolOf(p.Workload), onOne: 1, onSeveral: max(p.Replicas, 2)}}
	}
	if p.election != nil {
		c.settings = append(c.settings, always(p.election.changes...)...)
	}
	return c
}
