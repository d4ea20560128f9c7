package effect

import (
	"fmt"
	"slices"

	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/internal/inspect/workload"
)

// OnPods returns what the change does to the release's pods. That is [Restarts], [Outage] and [StaleConfig], and the
// cases of [MissingReference] and [CannotSchedule] that the objects and the facts are enough to show.
func OnPods(c Change) []Effect {
	all := c.pairs()
	// An unchanged workload can be affected only through an object that it refers to.
	referencedMayChange := slices.ContainsFunc(all.sorted(), func(p objectPair) bool { return p.after == nil || podspec.IsConfig(p.id) && p.changed() })
	configs := configReader{objectPairs: all}
	var effects []Effect
	for _, w := range all.workloadChanges(func(p objectPair) bool { return referencedMayChange || p.changed() }) {
		r := w.rollout(w.daemonSetNodes(c.Facts))
		if r.pods == 0 {
			continue
		}
		effects = append(effects, configs.missingReferences(w)...)
		if !w.wasRunning() {
			continue
		}
		reads := configs.changedReads(w)
		restart, restarts := w.restartEffect(reads, c.Offline)
		if restarts && r.replaced > 0 {
			effects = append(effects, w.rolloutEffects(restart, r, c)...)
		}
		if !restarts || r.replaced < r.pods {
			effects = append(effects, w.staleConfig(reads)...)
		}
	}
	return Sorted(effects)
}

// MissingReferences returns only the [MissingReference] effects of [OnPods], at a lower cost.
func MissingReferences(c Change) []Effect {
	all := c.pairs()
	configs := configReader{objectPairs: all}
	// An unchanged workload is affected only if an object, or a key of a ConfigMap or a Secret, is removed.
	removesAnything := slices.ContainsFunc(all.sorted(), func(p objectPair) bool { return p.after == nil || configs.losesKey(p) })
	var effects []Effect
	for _, w := range all.workloadChanges(func(p objectPair) bool { return removesAnything || p.changed() }) {
		if w.rollout(w.daemonSetNodes(c.Facts)).pods > 0 {
			effects = append(effects, configs.missingReferences(w)...)
		}
	}
	return Sorted(effects)
}

// restartEffect says why the pods have to be replaced, and reports whether they do.
func (w workloadChange) restartEffect(reads []changedRead, offline bool) (Effect, bool) {
	restart := Effect{Name: Restarts, Object: w.displayID()}
	switch {
	case len(w.differences) > 0:
		restart.Message = "its pod template changes: " + joinFirstFew(w.differences)
	case w.isRecreated():
		restart.Message = "a field changes that cannot be changed in place"
	case offline:
		restart.Cause, restart.Message = w.explainMaskedChecksum(reads)
	}
	return restart, restart.Message != ""
}

func (w workloadChange) rolloutEffects(restart Effect, r rollout, c Change) []Effect {
	if r.replaced < r.pods {
		restart.Message += fmt.Sprintf("; its partition lets %d of %d pods follow", r.replaced, r.pods)
	}
	effects := []Effect{restart}
	if min(r.replaced, r.unavailable) >= r.pods {
		effects = append(effects, Effect{
			Name: Outage, Object: restart.Object, Cause: restart.Cause, Message: "no pod is ready while it restarts: " + r.why, Fix: r.fix,
		})
	}
	if c.Facts != nil && r.unavailable == 0 {
		if stall, stalls := w.stalledRollout(workload.Domains(w.Pool(c.Facts))); stalls {
			stall.Cause = restart.Cause
			effects = append(effects, stall)
		}
	}
	return effects
}

// stalledRollout reports a rollout whose first new pod cannot be scheduled while the old pods run.
func (w workloadChange) stalledRollout(domains []workload.Domain) (Effect, bool) {
	i := slices.IndexFunc(domains, w.RolloutStalls)
	if i < 0 {
		return Effect{}, false
	}
	return Effect{
		Name: CannotSchedule, Object: w.displayID(), Fix: "set strategy.rollingUpdate.maxUnavailable: 1",
		Message: fmt.Sprintf("the rollout starts a new pod before it stops an old one, but a %s takes only one of them, and none is free", domains[i].Noun),
	}, true
}
