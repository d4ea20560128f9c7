package fit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/inspect/scaling"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (f *fitting) replicas(rule Rule, o *manifest.Object) error {
	w, pool := f.workload(o), f.pool(rule)
	if w.Replicas == 0 || isWildcard(rule) && f.passesOver(w) {
		return nil
	}
	count := pool.Replicas
	if count > 1 {
		if err := f.refuseSharedClaim(w); err != nil {
			return err
		}
		count = max(count, w.Replicas)
		spread(w)
	}
	if !w.Autoscaled {
		last := len(w.Paths.Count) - 1
		at(o.Object, w.Paths.Count[:last]...)[w.Paths.Count[last]] = int64(count)
	}
	return f.place(w, pool)
}

func (f *fitting) disruption(rule Rule, o *manifest.Object) error {
	w := f.workload(o)
	if w.Replicas == 0 {
		return nil
	}
	if w.MaxReplicas > 1 { // On one node too, so that more nodes restart no pod.
		spread(w)
	}
	return f.place(w, f.pool(rule))
}

func (f *fitting) pool(rule Rule) topology.Pool {
	if rule.Pool == ControlPlane {
		return f.Facts.ControlPlane
	}
	return f.Facts.Workers
}

func isWildcard(rule Rule) bool {
	_, name, _ := strings.Cut(string(rule.Target), "/")
	return strings.Contains(name, "*")
}

// passesOver reports whether a wildcard leaves a workload as it is. It warns of that, unless another rule forces it.
func (f *fitting) passesOver(w *workload.Workload) bool {
	verdict := scaling.Release{Set: f.set, Objects: f.objects}.Judge(w, scaling.Offers{})
	if verdict.Safety == scaling.Safe {
		return false
	}
	forced := slices.ContainsFunc(f.rules, func(rule Rule) bool {
		return slices.Contains(rule.With, Replicas) && !isWildcard(rule) && rule.Target.Matches(w.ID())
	})
	if !forced && f.Warn != nil {
		f.Warn(fmt.Sprintf("fit replicas: the wildcard passes over %s: %s; to scale it all the same, name it", w.ID(), verdict.Reason))
	}
	return true
}

// place makes room in the pool for a workload that has its count, and leaves its budget to be settled.
func (f *fitting) place(w *workload.Workload, pool topology.Pool) error {
	for _, shard := range f.set.Of(w.Object) {
		f.replicated[shard] = pool
	}
	if w.Unknown != "" && f.Warn != nil {
		f.Warn(fmt.Sprintf("fit: the pods of %s are not spread, and may get no budget: %s", w.ID(), w.Unknown))
	}
	for _, domain := range workload.Domains(pool) {
		if err := f.set.Refresh(w); err != nil {
			return err
		}
		f.makeRoom(w, domain)
	}
	return f.set.Refresh(w)
}

// makeRoom lets pods that want a node or a zone each be scheduled and rolled out.
func (f *fitting) makeRoom(w *workload.Workload, domain workload.Domain) {
	// Even once the demand is relaxed, the pods that are running still make it, and one of them has to go first.
	if w.RolloutStalls(domain) {
		at(w.Object.Object, "spec", "strategy", "rollingUpdate")["maxUnavailable"] = int64(w.Replicas - domain.Count + 1)
	}
	if f.set.Repelled(w, domain) > domain.Count {
		relaxAntiAffinity(w, domain)
	}
}

func (f *fitting) refuseSharedClaim(w *workload.Workload) error {
	for _, claim := range w.Claims() {
		switch shareable, known := f.set.Shareable(w, claim); {
		case known && !shareable && (!w.Autoscaled || w.MaxReplicas > 1):
			return fmt.Errorf("its replicas would share the ReadWriteOnce claim %s; make the claim ReadWriteMany, or leave this Deployment out of the rule", claim)
		case !known && !w.Autoscaled && w.Replicas == 1:
			return fmt.Errorf("its replicas would share the claim %s, which is not in the chart and may be ReadWriteOnce; if it can be shared, set two replicas in the values", claim)
		}
	}
	return nil
}

// spread only prefers, so that the pods still fit when a node or a zone is away.
func spread(w *workload.Workload) {
	if w.Unknown != "" {
		return
	}
	pod := podSpec(w)
	if !w.AvoidsItself() {
		appendTo(at(pod, "affinity", "podAntiAffinity"), preferred,
			prefer(map[string]any{"topologyKey": corev1.LabelHostname, "labelSelector": w.SelectorFields()}))
	}
	if !slices.ContainsFunc(w.Pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.TopologyKey == corev1.LabelTopologyZone
	}) {
		appendTo(pod, "topologySpreadConstraints", map[string]any{
			"maxSkew":           int64(1),
			"topologyKey":       corev1.LabelTopologyZone,
			"whenUnsatisfiable": string(corev1.ScheduleAnyway),
			"labelSelector":     w.SelectorFields(),
		})
	}
}

// relaxAntiAffinity turns a demand that the pool cannot meet into a preference. Lowering the count
// instead would take capacity from a cluster that is larger than its pinned profile.
func relaxAntiAffinity(w *workload.Workload, domain workload.Domain) {
	anti := at(podSpec(w), "affinity", "podAntiAffinity")
	terms, _ := anti[required].([]any)
	delete(anti, required)
	for i, term := range w.AntiAffinity().RequiredDuringSchedulingIgnoredDuringExecution {
		if term.TopologyKey == domain.Key && w.Selects(term, w) {
			appendTo(anti, preferred, prefer(terms[i]))
		} else {
			appendTo(anti, required, terms[i])
		}
	}
}

func prefer(term any) map[string]any {
	return map[string]any{"weight": int64(100), "podAffinityTerm": term}
}
