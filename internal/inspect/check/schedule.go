package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/inspect/workload"
)

func cannotSchedule(v *clusterView, w *workload.Workload) (message, fix string) {
	if !w.Replicated() {
		return "", ""
	}
	for _, domain := range workload.Domains(w.Pool(v.facts)) {
		cause, remedy := "required anti-affinity", suggestFit("make the anti-affinity preferred", w)
		if !w.Excludes(w, domain) {
			cause = fmt.Sprintf("host port %d", w.HostPort())
			remedy = "run fewer replicas, or a DaemonSet"
		}
		has := "the cluster has " + text.Count(domain.Count, domain.Noun)
		if w.OnePer(domain) && w.Replicas > domain.Count {
			return fmt.Sprintf("%s allows one pod on a %s, so %d replicas need %d, and %s", cause, domain.Noun, w.Replicas, w.Replicas, has), remedy
		}
		if group, needed := v.mutuallyExclusive(w, domain); needed > domain.Count && len(group) > 1 {
			return fmt.Sprintf("required anti-affinity among %s needs %s, and %s", joinIDs(group), text.Count(needed, domain.Noun), has),
				"make the anti-affinity preferred"
		}
		if w.RolloutStalls(domain) {
			return fmt.Sprintf("a rollout starts a new pod before it stops an old one, and %s leaves no %s for it: %s", cause, domain.Noun, has),
				suggestFit("set strategy.rollingUpdate.maxUnavailable: 1", w)
		}
	}
	return "", ""
}

// mutuallyExclusive returns a group of workloads, starting with w, in which required anti-affinity keeps each out of
// the domain of every other. It also returns how many domains the group needs.
func (v *clusterView) mutuallyExclusive(w *workload.Workload, domain workload.Domain) (group []*workload.Workload, needed int) {
	if len(w.AntiAffinity().RequiredDuringSchedulingIgnoredDuringExecution) == 0 {
		return nil, 0
	}
	group = []*workload.Workload{w}
	for _, other := range v.antiAffinityNeighbors(w) {
		if len(group) > domain.Count {
			break // The group is already too large to fit.
		}
		sameNodes := other.OnControlPlane() == w.OnControlPlane() && maps.Equal(other.Pod.Spec.NodeSelector, w.Pod.Spec.NodeSelector)
		canShareDomain := func(member *workload.Workload) bool {
			return !member.Excludes(other, domain) && !other.Excludes(member, domain)
		}
		if other != w && other.Replicated() && other.Replicas > 0 && sameNodes && !slices.ContainsFunc(group, canShareDomain) {
			group = append(group, other)
		}
	}
	for _, member := range group {
		if member.OnePer(domain) {
			needed += member.Replicas
		} else {
			needed++
		}
	}
	return group, needed
}

func sharedVolume(v *clusterView, w *workload.Workload) (message, fix string) {
	if !w.Replicated() || w.MaxReplicas < 2 {
		return "", ""
	}
	for _, claim := range w.Claims() {
		if shareable, known := v.Shareable(w, claim); known && !shareable {
			replicas := text.Count(w.MaxReplicas, "replica")
			if w.Autoscaled {
				replicas = "up to " + replicas
			}
			return fmt.Sprintf("%s share the ReadWriteOnce claim %s, which only one node can mount", replicas, v.masker.Text(claim)),
				"run one replica, make the claim ReadWriteMany, or give each replica its own in a StatefulSet"
		}
	}
	return "", ""
}

func notSpread(v *clusterView, w *workload.Workload) (message, fix string) {
	if !w.Replicated() || w.Replicas < 2 || w.Pool(v.facts).Nodes < 2 || w.Spread() {
		return "", ""
	}
	return fmt.Sprintf("no anti-affinity or spread constraint keeps its %d replicas off the same node", w.Replicas),
		suggestFit("add preferred anti-affinity on kubernetes.io/hostname", w)
}
