package adapt

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

const trafficDistribution = "trafficDistribution"

// unrouted lists a workload's Services whose traffic could be kept in its zone, and is not.
func (v *view) unrouted(w *workload.Workload) []*manifest.Object {
	return slices.DeleteFunc(v.Services(w), func(service *manifest.Object) bool {
		return service.Text("spec", "clusterIP") == corev1.ClusterIPNone || service.Text("spec", trafficDistribution) != ""
	})
}

func (l *lab) trafficChoices(ctx context.Context, from *view, wanted []*workload.Workload) (choices []choice) {
	s := search{from: from, wanted: wanted, effect: func(w *workload.Workload, after *view) bool {
		now := after.workload(w.ID())
		return now != nil && len(after.unrouted(now)) < len(from.unrouted(w))
	}}
	best := l.cases[l.zones].Facts.TrafficDistribution
	found := l.run(ctx, s, l.candidates(func(v value) (trial, bool) {
		return setTo(v, best), v.named("trafficdistribution") && v.isEmpty() && best != "" && !l.isUsers(v.key)
	}))
	for _, t := range found {
		if len(t.moved) > 0 && t.movesOnly(wanted) {
			choices = append(choices, choice{
				settings: []setting{{key: t.key, traffic: true}},
				comment:  "Keeps the traffic to " + t.moved[0].String() + " in its zone, where there are several.",
			})
		}
	}
	return choices
}
