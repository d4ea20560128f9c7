package adapt

import (
	"context"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/workload"
)

// optionalValues are the values that would add an autoscaler, a budget, a claim or leader election to a workload.
type optionalValues struct {
	autoscalers, budgets, claims, elections trials
}

func (e *experimenter) findOptionalValues(ctx context.Context, raised *rendering) (found optionalValues, err error) {
	err = parallel.Each([]func(){
		func() { found.budgets = e.findBudgets(ctx, raised) },
		func() { found.claims = e.findClaims(ctx) },
		func() { found.autoscalers = e.findAutoscalers(ctx) },
		func() { found.elections = e.findElections(ctx, raised) },
	}, func(find func()) error {
		find()
		return nil
	})
	return found, err
}

// claim returns the path of a value that would give a workload a claim, or "". A chart may fail to render a claim
// without a size or a class, which hides whose claim it is. It is then attributed to the workload whose count is in the
// same section of the values.
func (o optionalValues) claim(p plan) string {
	for _, t := range o.claims {
		if t.result == nil && p.count != nil && t.parent().nameContains("persist") && slices.Equal(t.parent().parent(), p.count.parent()) {
			return t.path()
		}
	}
	return o.claims.pathFor(p.ID())
}

// findAutoscalers tries each switch for autoscaling. If the section has a second switch under hpa, it turns that on
// too.
func (e *experimenter) findAutoscalers(ctx context.Context) trials {
	s := search{from: e.base, wanted: e.base.stateless(), effect: func(w *workload.Workload, after *rendering) bool {
		now := after.workload(w.ID())
		return !w.Autoscaled && now != nil && now.Autoscaled && now.MaxReplicas > 1
	}}
	return e.runSearch(ctx, s, e.candidates(func(v value) (trial, bool) {
		if !v.isSwitch() || !v.isEmpty() || !v.pathContains("autoscal", "hpa", "keda") || v.pathContains("vpa", "vertical") {
			return trial{}, false
		}
		var with []change
		if v.parent().nameContains("autoscal") {
			for _, other := range e.valuesBelow(v.parent().child("hpa")) {
				if other.isSwitch() {
					with = append(with, change{other.key, true})
				}
			}
		}
		return setTo(v, true, with...), true
	}))
}

// findClaims finds the values that would persist a workload's data, in a claim or in a StatefulSet that replaces it. A
// value for an existing claim counts only if it replaces a volume, since many charts let a claim be added to any
// workload.
func (e *experimenter) findClaims(ctx context.Context) trials {
	const existing = "an-existing-claim"
	s := search{from: e.base, wanted: e.base.stateless(), effect: func(w *workload.Workload, after *rendering) bool {
		now := after.workload(w.ID())
		if now == nil {
			return slices.ContainsFunc(after.replicated(), func(other *workload.Workload) bool {
				return (other.OwnsVolumes() || len(other.Claims()) > 0) && e.base.workload(other.ID()) == nil
			})
		}
		added := len(now.Volumes()) > len(w.Volumes())
		return w.Stateless() && !now.Stateless() && (!added || !slices.Contains(now.Claims(), existing))
	}}
	return e.runSearch(ctx, s, e.candidates(func(v value) (trial, bool) {
		about := v.pathContains("persist", "pvc", "claim", "storage", "volume", "stateful")
		switch {
		case v.isSwitch() && v.isEmpty():
			return setTo(v, true), about && !v.pathContains("permission", "retention")
		case v.current == nil || v.current == "":
			return setTo(v, existing), v.nameContains("existingclaim", "claimname", "pvc")
		case v.current == true:
			return setTo(v, false), v.nameContains("emptydir") || v.parent().nameContains("emptydir")
		}
		return trial{}, false
	}))
}

func (e *experimenter) findElections(ctx context.Context, raised *rendering) trials {
	s := search{from: raised, wanted: raised.stateless(), effect: func(w *workload.Workload, after *rendering) bool {
		now := after.workload(w.ID())
		return now != nil && after.Elects(now) && !raised.Elects(w)
	}}
	found := e.runSearch(ctx, s, e.candidates(func(v value) (trial, bool) {
		return setTo(v, v.isEmpty()), v.pathContains("leader") && (v.isSwitch() || v.current == nil && v.nameContains("elect"))
	}))
	return slices.DeleteFunc(found, func(t trial) bool { return t.replaces })
}
