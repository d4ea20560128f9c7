package adapt

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/inspect/workload"
)

// Spreading only prefers, so it is the same on every topology, and a change of topology restarts no pod for it.

// nodeChoices finds the presets that keep replicas off each other's nodes. A spread constraint cannot do that: the
// scheduler ignores all of a pod's constraints on nodes that lack the label of one, such as a zone.
func (l *lab) nodeChoices(ctx context.Context, from *view, wanted []*workload.Workload) (choices []choice) {
	s := search{from: from, effect: func(w *workload.Workload, after *view) bool {
		now := after.workload(w.ID())
		return now != nil && !w.AvoidsItself() && now.AvoidsItself() && len(now.AntiAffinity().RequiredDuringSchedulingIgnoredDuringExecution) == 0
	}}
	s.wanted = slices.DeleteFunc(slices.Clone(wanted), (*workload.Workload).AvoidsItself)
	found := l.run(ctx, s, l.candidates(func(v value) (trial, bool) {
		return setTo(v, "soft"), v.named("antiaffinity") && (v.now == nil || v.now == "" || v.now == "none") && !l.isUsers(v.key)
	}))
	for _, w := range s.wanted {
		if t := found.narrowest(w.ID()); t.movesOnly(wanted) {
			choices = append(choices, choice{settings: always(t.changes...), comment: "Spreads " + w.ID().String() + " over nodes."})
		}
	}
	return choices
}

// zoneChoices finds the lists of spread constraints. A constraint gets a selector unless the chart fills one in.
func (l *lab) zoneChoices(ctx context.Context, from *view, wanted []*workload.Workload) (choices []choice) {
	constraint := map[string]any{"topologyKey": corev1.LabelTopologyZone, "maxSkew": 1, "whenUnsatisfiable": string(corev1.ScheduleAnyway)}
	s := search{from: from, effect: func(w *workload.Workload, after *view) bool {
		now := after.workload(w.ID())
		return now != nil && len(now.Pod.Spec.TopologySpreadConstraints) > len(w.Pod.Spec.TopologySpreadConstraints)
	}}
	s.wanted = slices.DeleteFunc(slices.Clone(wanted), (*workload.Workload).SpreadsOverZones)
	found := l.run(ctx, s, l.candidates(func(v value) (trial, bool) {
		_, isMap := v.now.(map[string]any)
		return setTo(v, []any{constraint}), v.named("spread") && v.isEmpty() && !v.isSwitch() && !isMap && !l.isUsers(v.key)
	}))
	for _, w := range s.wanted {
		t := found.narrowest(w.ID())
		if !t.movesOnly(wanted) {
			continue
		}
		to := constraint
		if !t.view.workload(w.ID()).SpreadsOverZones() {
			// A secret must not be copied into the template. A fit rule spreads such a workload instead.
			if len(t.moved) > 1 || t.view.containsSecret(flow(w.SelectorFields())) {
				continue
			}
			to = overlaid(constraint, map[string]any{"labelSelector": w.SelectorFields()})
		}
		choices = append(choices, choice{settings: always(change{t.key, []any{to}}), comment: "Spreads " + w.ID().String() + " over zones."})
	}
	return choices
}
