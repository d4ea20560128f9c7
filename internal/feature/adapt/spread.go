package adapt

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/inspect/workload"
)

// Spreading is only a preference, so it is the same on every topology, and a change of topology restarts no pod for it.

// nodeChoices finds the anti-affinity presets that keep replicas on different nodes. A spread constraint cannot do
// that, because the scheduler ignores all of a pod's constraints on nodes that lack the label of one, such as the zone.
func (e *experimenter) nodeChoices(ctx context.Context, from *rendering, wanted []*workload.Workload) (choices []choice) {
	s := search{from: from, effect: func(w *workload.Workload, after *rendering) bool {
		now := after.workload(w.ID())
		return now != nil && !w.HasSelfAntiAffinity() && now.HasSelfAntiAffinity() && len(now.AntiAffinity().RequiredDuringSchedulingIgnoredDuringExecution) == 0
	}}
	s.wanted = slices.DeleteFunc(slices.Clone(wanted), (*workload.Workload).HasSelfAntiAffinity)
	found := e.runSearch(ctx, s, e.candidates(func(v value) (trial, bool) {
		return setTo(v, "soft"), v.nameContains("antiaffinity") && (v.current == nil || v.current == "" || v.current == "none") && !e.setByUser(v.key)
	}))
	for _, w := range s.wanted {
		if t := found.mostSpecific(w.ID()); t.affectsOnly(wanted) {
			choices = append(choices, choice{settings: constantSettings(t.changes...), comment: "Spreads " + w.ID().String() + " over nodes."})
		}
	}
	return choices
}

// zoneChoices finds the values that hold spread constraints, and adds a constraint on zones. It gives the constraint a
// selector unless the chart fills one in.
func (e *experimenter) zoneChoices(ctx context.Context, from *rendering, wanted []*workload.Workload) (choices []choice) {
	constraint := map[string]any{"topologyKey": corev1.LabelTopologyZone, "maxSkew": 1, "whenUnsatisfiable": string(corev1.ScheduleAnyway)}
	s := search{from: from, effect: func(w *workload.Workload, after *rendering) bool {
		now := after.workload(w.ID())
		return now != nil && len(now.Pod.Spec.TopologySpreadConstraints) > len(w.Pod.Spec.TopologySpreadConstraints)
	}}
	s.wanted = slices.DeleteFunc(slices.Clone(wanted), (*workload.Workload).SpreadsOverZones)
	found := e.runSearch(ctx, s, e.candidates(func(v value) (trial, bool) {
		_, isMap := v.current.(map[string]any)
		return setTo(v, []any{constraint}), v.nameContains("spread") && v.isEmpty() && !v.isSwitch() && !isMap && !e.setByUser(v.key)
	}))
	for _, w := range s.wanted {
		t := found.mostSpecific(w.ID())
		if !t.affectsOnly(wanted) {
			continue
		}
		to := constraint
		if !t.result.workload(w.ID()).SpreadsOverZones() {
			// A secret must not be copied into the template. A fit rule spreads such a workload instead.
			if len(t.affected) > 1 || t.result.containsSecret(flowYAML(w.SelectorFields())) {
				continue
			}
			to = overlaid(constraint, map[string]any{"labelSelector": w.SelectorFields()})
		}
		choices = append(choices, choice{settings: constantSettings(change{t.key, []any{to}}), comment: "Spreads " + w.ID().String() + " over zones."})
	}
	return choices
}
