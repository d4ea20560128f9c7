package effect

import (
	"fmt"
	"slices"

	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/internal/inspect/workload"
)

// OnPods returns what the change does to the release's pods: [Restarts], [Outage], [StaleConfig], and as much of
// [MissingReference] and [CannotSchedule] as the objects and the facts show.
func OnPods(c Change) []Effect {
	all := c.pairs()
	// A workload that stays as it is can be affected only through something that it names.
	namedChanges := slices.ContainsFunc(all.sorted(), func(p pair) bool { return p.after == nil || podspec.IsConfig(p.id) && p.changed() })
	configs := configs{pairs: all}
	var effects []Effect
	for _, s := range all.subjects(func(p pair) bool { return namedChanges || p.changed() }) {
		r := s.rollout(s.nodes(c.Facts))
		if r.pods == 0 {
			continue
		}
		effects = append(effects, configs.missingReferences(s)...)
		if !s.wasRunning() {
			continue
		}
		reads := configs.changedReads(s)
		restart, restarts := s.restart(reads, c.Offline)
		if restarts && r.replaced > 0 {
			effects = append(effects, s.rollingOut(restart, r, c)...)
		}
		if !restarts || r.replaced < r.pods {
			effects = append(effects, s.staleConfig(reads)...)
		}
	}
	return Sorted(effects)
}

// restart says why the pods need replacing, if they do.
func (s subject) restart(reads []changedRead, offline bool) (Effect, bool) {
	restart := Effect{Name: Restarts, Object: s.shown()}
	switch {
	case len(s.differences) > 0:
		restart.Message = "its pod template changes: " + some(s.differences)
	case s.isRecreated():
		restart.Message = "a field changes that cannot be changed in place"
	case offline:
		restart.Cause, restart.Message = s.hiddenChecksum(reads)
	}
	return restart, restart.Message != ""
}

func (s subject) rollingOut(restart Effect, r rollout, c Change) []Effect {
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
		if stall, stalls := s.stall(workload.Domains(s.Pool(c.Facts))); stalls {
			stall.Cause = restart.Cause
			effects = append(effects, stall)
		}
	}
	return effects
}

// stall finds a rollout whose first new pod has nowhere to go while the old ones run.
func (s subject) stall(domains []workload.Domain) (Effect, bool) {
	i := slices.IndexFunc(domains, s.RolloutStalls)
	if i < 0 {
		return Effect{}, false
	}
	return Effect{
		Name: CannotSchedule, Object: s.shown(), Fix: "set strategy.rollingUpdate.maxUnavailable: 1",
		Message: fmt.Sprintf("the rollout starts a new pod before it stops an old one, but a %s takes only one of them, and none is free", domains[i].Noun),
	}, true
}
