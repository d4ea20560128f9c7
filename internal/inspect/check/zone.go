package check

import (
	"fmt"
	"slices"

	"github.com/topoform/topoform/internal/inspect/workload"
)

// membershipAnnotation marks a StatefulSet whose pods are the members of a consensus cluster.
const membershipAnnotation = "topoform.io/membership"

// zoneLoss reports a workload that stays down for as long as one zone is down. Pods that can start again in another
// zone are not reported.
func zoneLoss(v *clusterView, w *workload.Workload) (message, fix string) {
	pool := w.Pool(v.facts)
	if !w.Replicated() || len(pool.Zones) < 2 {
		return "", ""
	}
	const spread = "add a topology spread constraint on topology.kubernetes.io/zone"
	zones := w.Zones(pool)
	inFullestZone := (w.Replicas + len(zones) - 1) / max(len(zones), 1)
	switch {
	case len(zones) == 1:
		return fmt.Sprintf("its pods can run only in zone %s", v.masker.Text(zones[0])), "let its node selector and node affinity allow another zone"
	case w.Replicas < 2 || len(zones) == 0:
	case w.ConfinedByPodAffinity():
		return fmt.Sprintf("required pod affinity puts all of its %d replicas in one zone", w.Replicas), "make the affinity preferred, and " + spread
	case v.isQuorum(w) && w.Replicas-inFullestZone < majority(w):
		message = fmt.Sprintf("one of its %d zones has at least %d of its %d members, and a quorum needs %d", len(zones), inFullestZone, w.Replicas, majority(w))
		if len(zones) > 2 {
			return message, "run an odd number of members, three or more"
		}
		return message, "give it a third zone: one small node for a witness is enough"
	case w.OwnsVolumes() && !w.SpreadsOverZones():
		return fmt.Sprintf("nothing spreads its %d replicas over zones, and their volumes keep them where they first start", w.Replicas), spread
	}
	return "", ""
}

func majority(w *workload.Workload) int { return w.Replicas/2 + 1 }

// isQuorum reports whether a StatefulSet's pods are the members of a consensus cluster. Without the annotation, it
// assumes so for three or more replicas whose budget keeps a majority running.
func (v *clusterView) isQuorum(w *workload.Workload) bool {
	keepsMajority := func(budget *workload.Budget) bool { return budget.DesiredHealthy(w.Replicas) >= majority(w) }
	return w.Is("StatefulSet") && (w.Annotation(membershipAnnotation) != "" || w.Replicas > 2 && slices.ContainsFunc(v.BudgetsOf(w), keepsMajority))
}
