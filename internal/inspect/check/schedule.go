package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/inspect/workload"
)

func cannotSchedule(s *subject, w *workload.Workload) (message, fix string) {
	if !w.Replicated() {
		return "", ""
	}
	for _, domain := range workload.Domains(w.Pool(s.facts)) {
		cause, cure := "required anti-affinity", orFit("make the anti-affinity preferred", w)
		if !w.Repels(w, domain) {
			cause, cure = fmt.Sprintf("host port %d", w.HostPort()), "run fewer replicas, or a DaemonSet"
		}
		has := "the cluster has " + count(domain.Count, domain.Noun)
		if w.OnePer(domain) && w.Replicas > domain.Count {
			return fmt.Sprintf("%s allows one pod on a %s, so %d replicas need %d, and %s", cause, domain.Noun, w.Replicas, w.Replicas, has), cure
		}
		if rivals, needed := s.rivals(w, domain); needed > domain.Count && len(rivals) > 1 {
			return fmt.Sprintf("required anti-affinity among %s needs %s, and %s", names(rivals), count(needed, domain.Noun), has),
				"make the anti-affinity preferred"
		}
		if w.RolloutStalls(domain) {
			return fmt.Sprintf("a rollout starts a new pod before it stops an old one, and %s leaves no %s for it: %s", cause, domain.Noun, has),
				orFit("set strategy.rollingUpdate.maxUnavailable: 1", w)
		}
	}
	return "", ""
}

// rivals returns w with workloads that all keep each other out, and how many domains they need together.
func (s *subject) rivals(w *workload.Workload, domain workload.Domain) (rivals []*workload.Workload, needed int) {
	if len(w.AntiAffinity().RequiredDuringSchedulingIgnoredDuringExecution) == 0 {
		return nil, 0
	}
	rivals = []*workload.Workload{w}
	for _, other := range s.nearby(w) {
		if len(rivals) > domain.Count {
			break // These prove it already.
		}
		sameNodes := other.OnControlPlane() == w.OnControlPlane() && maps.Equal(other.Pod.Spec.NodeSelector, w.Pod.Spec.NodeSelector)
		if other != w && other.Replicated() && other.Replicas > 0 && sameNodes &&
			!slices.ContainsFunc(rivals, func(r *workload.Workload) bool { return !r.Repels(other, domain) && !other.Repels(r, domain) }) {
			rivals = append(rivals, other)
		}
	}
	for _, rival := range rivals {
		if needed++; rival.OnePer(domain) {
			needed += rival.Replicas - 1
		}
	}
	return rivals, needed
}

func sharedVolume(s *subject, w *workload.Workload) (message, fix string) {
	if !w.Replicated() || w.MaxReplicas < 2 {
		return "", ""
	}
	for _, claim := range w.Claims() {
		if shareable, known := s.Shareable(w, claim); known && !shareable {
			replicas := count(w.MaxReplicas, "replica")
			if w.Autoscaled {
				replicas = "up to " + replicas
			}
			return fmt.Sprintf("%s share the ReadWriteOnce claim %s, which only one node can mount", replicas, s.masker.Text(claim)),
				"run one replica, make the claim ReadWriteMany, or give each replica its own in a StatefulSet"
		}
	}
	return "", ""
}

func notSpread(s *subject, w *workload.Workload) (message, fix string) {
	if !w.Replicated() || w.Replicas < 2 || w.Pool(s.facts).Nodes < 2 || w.Spread() {
		return "", ""
	}
	return fmt.Sprintf("no anti-affinity or spread constraint keeps its %d replicas off the same node", w.Replicas),
		orFit("add preferred anti-affinity on kubernetes.io/hostname", w)
}
