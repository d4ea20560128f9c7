package adapt

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

const trafficDistribution = "trafficDistribution"

// servicesWithoutDistribution lists a workload's Services that could have a trafficDistribution, and have none.
func (v *rendering) servicesWithoutDistribution(w *workload.Workload) []*manifest.Object {
	return slices.DeleteFunc(v.Services(w), func(service *manifest.Object) bool {
		return service.Text("spec", "clusterIP") == corev1.ClusterIPNone || service.Text("spec", trafficDistribution) != ""
	})
}

func (e *experimenter) trafficChoices(ctx context.Context, from *rendering, wanted []*workload.Workload) (choices []choice) {
	s := search{from: from, wanted: wanted, effect: func(w *workload.Workload, after *rendering) bool {
		now := after.workload(w.ID())
		return now != nil && len(after.servicesWithoutDistribution(now)) < len(from.servicesWithoutDistribution(w))
	}}
	best := e.cases[e.multiZone].Facts.TrafficDistribution
	found := e.runSearch(ctx, s, e.candidates(func(v value) (trial, bool) {
		return setTo(v, best), v.nameContains("trafficdistribution") && v.isEmpty() && best != "" && !e.setByUser(v.key)
	}))
	for _, t := range found {
		if len(t.affected) > 0 && t.affectsOnly(wanted) {
			choices = append(choices, choice{
				settings: []setting{{key: t.key, traffic: true}},
				comment:  "Keeps the traffic to " + t.affected[0].String() + " in its zone, where there are several.",
			})
		}
	}
	return choices
}
