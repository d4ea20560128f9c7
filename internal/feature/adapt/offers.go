package adapt

import (
	"context"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/workload"
)

// offers are the values that would give workloads what they lack now.
type offers struct {
	autoscalers, budgets, claims, elections trials
}

func (l *lab) findOffers(ctx context.Context, raised *view) (found offers, err error) {
	err = parallel.Each([]func(){
		func() { found.budgets = l.findBudgets(ctx, raised) },
		func() { found.claims = l.findClaims(ctx) },
		func() { found.autoscalers = l.findAutoscalers(ctx) },
		func() { found.elections = l.findElections(ctx, raised) },
	}, func(find func()) error {
		find()
		return nil
	})
	return found, err
}

// claim names a value that would give a workload a claim. A chart may refuse one without a size or a class, and so
// show nothing of whose it is. It then counts for the workload whose count is beside it.
func (o offers) claim(p plan) string {
	for _, t := range o.claims {
		if t.view == nil && p.count != nil && t.parent().named("persist") && slices.Equal(t.parent().parent(), p.count.parent()) {
			return t.path()
		}
	}
	return o.claims.name(p.ID())
}

// findAutoscalers turns on each switch, and with that of a section the one of the HorizontalPodAutoscaler in it.
func (l *lab) findAutoscalers(ctx context.Context) trials {
	s := search{from: l.base, wanted: l.base.stateless(), effect: func(w *workload.Workload, after *view) bool {
		now := after.workload(w.ID())
		return !w.Autoscaled && now != nil && now.Autoscaled && now.MaxReplicas > 1
	}}
	return l.run(ctx, s, l.candidates(func(v value) (trial, bool) {
		if !v.isSwitch() || !v.isEmpty() || !v.mentions("autoscal", "hpa", "keda") || v.mentions("vpa", "vertical") {
			return trial{}, false
		}
		var with []change
		if v.parent().named("autoscal") {
			for _, other := range l.below(v.parent().child("hpa")) {
				if other.isSwitch() {
					with = append(with, change{other.key, true})
				}
			}
		}
		return setTo(v, true, with...), true
	}))
}

// findClaims finds the values that would keep a workload's data: in a claim, or in a StatefulSet that takes its place.
// The name of an existing claim counts only if it takes the place of a volume, since many charts let one be added to anything.
func (l *lab) findClaims(ctx context.Context) trials {
	const existing = "an-existing-claim"
	s := search{from: l.base, wanted: l.base.stateless(), effect: func(w *workload.Workload, after *view) bool {
		now := after.workload(w.ID())
		if now == nil {
			return slices.ContainsFunc(after.replicated(), func(other *workload.Workload) bool {
				return (other.OwnsVolumes() || len(other.Claims()) > 0) && l.base.workload(other.ID()) == nil
			})
		}
		added := len(now.Volumes()) > len(w.Volumes())
		return w.Stateless() && !now.Stateless() && (!added || !slices.Contains(now.Claims(), existing))
	}}
	return l.run(ctx, s, l.candidates(func(v value) (trial, bool) {
		about := v.mentions("persist", "pvc", "claim", "storage", "volume", "stateful")
		switch {
		case v.isSwitch() && v.isEmpty():
			return setTo(v, true), about && !v.mentions("permission", "retention")
		case v.now == nil || v.now == "":
			return setTo(v, existing), v.named("existingclaim", "claimname", "pvc")
		case v.now == true:
			return setTo(v, false), v.named("emptydir") || v.parent().named("emptydir")
		}
		return trial{}, false
	}))
}

func (l *lab) findElections(ctx context.Context, raised *view) trials {
	s := search{from: raised, wanted: raised.stateless(), effect: func(w *workload.Workload, after *view) bool {
		now := after.workload(w.ID())
		return now != nil && after.Elects(now) && !raised.Elects(w)
	}}
	found := l.run(ctx, s, l.candidates(func(v value) (trial, bool) {
		return setTo(v, v.isEmpty()), v.mentions("leader") && (v.isSwitch() || v.now == nil && v.named("elect"))
	}))
	return slices.DeleteFunc(found, func(t trial) bool { return t.replaces })
}
