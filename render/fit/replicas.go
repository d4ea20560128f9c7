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
	requiredField  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredField = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (f *fitter) fitReplicas(rule Rule, o *manifest.Object) error {
	w, pool := f.workload(o), f.pool(rule)
	if w.Replicas == 0 {
		return nil
	}
	if isWildcard(rule) {
		if verdict := f.judge(w); verdict.Safety != scaling.Safe {
			f.warnSkipped(w, verdict.Reason)
			return nil
		}
	}
	count := pool.Replicas
	if count > 1 {
		if err := f.refuseSharedClaim(w); err != nil {
			return err
		}
		count = max(count, w.Replicas)
		addSpreading(w)
	}
	if !w.Autoscaled {
		last := len(w.Paths.Count) - 1
		ensureMap(o.Object, w.Paths.Count[:last]...)[w.Paths.Count[last]] = int64(count)
	}
	return f.fitToPool(w, pool)
}

func (f *fitter) fitDisruption(rule Rule, o *manifest.Object) error {
	w := f.workload(o)
	if w.Replicas == 0 {
		return nil
	}
	if w.MaxReplicas > 1 { // Add it on a single node too, so that adding nodes restarts no pod.
		addSpreading(w)
	}
	return f.fitToPool(w, f.pool(rule))
}

func (f *fitter) pool(rule Rule) topology.Pool {
	if rule.Pool == ControlPlane {
		return f.Facts.ControlPlane
	}
	return f.Facts.Workers
}

func isWildcard(rule Rule) bool {
	_, name, _ := strings.Cut(string(rule.Target), "/")
	return strings.Contains(name, "*")
}

func (f *fitter) judge(w *workload.Workload) scaling.Verdict {
	return scaling.Release{Set: f.set, Objects: f.objects}.Judge(w, scaling.ChartOptions{})
}

// warnSkipped warns that a wildcard does not scale a workload, unless another rule names the workload.
func (f *fitter) warnSkipped(w *workload.Workload, reason string) {
	forced := slices.ContainsFunc(f.rules, func(rule Rule) bool {
		return slices.Contains(rule.With, Replicas) && !isWildcard(rule) && rule.Target.Matches(w.ID())
	})
	if !forced && f.Warn != nil {
		f.Warn(fmt.Sprintf("fit replicas: the wildcard passes over %s: %s; to scale it all the same, name it", w.ID(), reason))
	}
}

// fitToPool makes sure that a workload's replicas can be scheduled in the pool, and queues its budget for fitBudgets.
func (f *fitter) fitToPool(w *workload.Workload, pool topology.Pool) error {
	for _, shard := range f.set.Of(w.Object) {
		f.pools[shard] = pool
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

// makeRoom lets pods that each need their own node or zone be scheduled and rolled out.
func (f *fitter) makeRoom(w *workload.Workload, domain workload.Domain) {
	// Even after the anti-affinity is relaxed, the running pods still have it, so one of them has to stop first.
	if w.RolloutStalls(domain) {
		ensureMap(w.Object.Object, "spec", "strategy", "rollingUpdate")["maxUnavailable"] = int64(w.Replicas - domain.Count + 1)
	}
	if f.set.CountExcluded(w, domain) > domain.Count {
		relaxAntiAffinity(w, domain)
	}
}

func (f *fitter) refuseSharedClaim(w *workload.Workload) error {
	for _, claim := range w.Claims() {
		switch shareable, known := f.set.Shareable(w, claim); {
		case known && !shareable && (!w.Autoscaled || w.MaxReplicas > 1):
			return fmt.Errorf("its replicas would share the ReadWriteOnce claim %s; make the claim ReadWriteMany, or leave this Deployment out of the rule", claim)
		case !known && !w.Autoscaled && w.Replicas == 1:
			return fmt.Errorf("its replicas would share the claim %s, which is not in the chart and may be ReadWriteOnce; "+
				"if it can be shared, set two replicas in the values", claim)
		}
	}
	return nil
}

// addSpreading adds only preferences, so that the pods can still be scheduled when a node or a zone is down.
func addSpreading(w *workload.Workload) {
	if w.Unknown != "" {
		return
	}
	pod := podSpec(w)
	if !w.HasSelfAntiAffinity() {
		appendTo(ensureMap(pod, "affinity", "podAntiAffinity"), preferredField,
			preferredTerm(map[string]any{"topologyKey": corev1.LabelHostname, "labelSelector": w.SelectorFields()}))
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

// relaxAntiAffinity turns required anti-affinity that the pool cannot satisfy into preferred anti-affinity. Lowering
// the count instead would take capacity from a cluster that is larger than its pinned profile.
func relaxAntiAffinity(w *workload.Workload, domain workload.Domain) {
	anti := ensureMap(podSpec(w), "affinity", "podAntiAffinity")
	terms, _ := anti[requiredField].([]any)
	delete(anti, requiredField)
	for i, term := range w.AntiAffinity().RequiredDuringSchedulingIgnoredDuringExecution {
		if term.TopologyKey == domain.Key && w.Selects(term, w) {
			appendTo(anti, preferredField, preferredTerm(terms[i]))
		} else {
			appendTo(anti, requiredField, terms[i])
		}
	}
}

func preferredTerm(term any) map[string]any {
	return map[string]any{"weight": int64(100), "podAffinityTerm": term}
}
