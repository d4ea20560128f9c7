package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/topology"
)

func isZoneKey(key string) bool {
	return key == corev1.LabelTopologyZone || key == corev1.LabelFailureDomainBetaZone
}

// Zones returns the zones that the pods may run in. A zone that they ask for by name counts even if the pool lacks it,
// because the zones of a profile have made-up names.
func (w *Workload) Zones(pool topology.Pool) []string {
	for key, zone := range w.Pod.Spec.NodeSelector {
		if isZoneKey(key) {
			return []string{zone}
		}
	}
	required := w.RequiredNodeAffinity()
	if required == nil {
		return pool.Zones
	}
	zones := sets.New[string]()
	for _, term := range required.NodeSelectorTerms {
		zones = zones.Union(zonesOf(term, pool))
	}
	return sets.List(zones)
}

func zonesOf(term corev1.NodeSelectorTerm, pool topology.Pool) sets.Set[string] {
	allowed, barred := sets.New(pool.Zones...), sets.New[string]()
	named := false
	for _, r := range term.MatchExpressions {
		switch {
		case !isZoneKey(r.Key):
		case r.Operator == corev1.NodeSelectorOpNotIn:
			barred.Insert(r.Values...)
		case r.Operator == corev1.NodeSelectorOpIn && named:
			allowed = allowed.Intersection(sets.New(r.Values...))
		case r.Operator == corev1.NodeSelectorOpIn:
			allowed = sets.New(r.Values...)
			named = true
		}
	}
	return allowed.Difference(barred)
}

// ConfinedByPodAffinity reports whether required pod affinity puts every replica in the zone or on the node of the
// first.
func (w *Workload) ConfinedByPodAffinity() bool {
	affinity := w.Pod.Spec.Affinity
	return affinity != nil && affinity.PodAffinity != nil &&
		slices.ContainsFunc(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
			return (isZoneKey(term.TopologyKey) || term.TopologyKey == corev1.LabelHostname) && w.Selects(term, w)
		})
}

// SpreadsOverZones reports whether the pods demand or prefer to be in different zones.
func (w *Workload) SpreadsOverZones() bool {
	return slices.ContainsFunc(w.spreadKeys(), isZoneKey)
}
