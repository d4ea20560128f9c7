package workload

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/topology"
)

// Tolerates reports whether the pods tolerate a taint.
func (w *Workload) Tolerates(taint corev1.Taint) bool {
	return scheduling.TolerationsTolerateTaint(klog.Background(), w.Pod.Spec.Tolerations, &taint, true)
}

// OnControlPlane reports whether the pods can run on control plane nodes only.
func (w *Workload) OnControlPlane() bool {
	for _, role := range topology.ControlPlaneRoles() {
		if _, selected := w.Pod.Spec.NodeSelector[role]; selected {
			return true
		}
	}
	required := w.RequiredNodeAffinity()
	if required == nil || len(required.NodeSelectorTerms) == 0 {
		return false
	}
	// The terms are alternatives, so each of them has to require the role.
	for _, term := range required.NodeSelectorTerms {
		if !slices.ContainsFunc(term.MatchExpressions, requiresControlPlane) {
			return false
		}
	}
	return true
}

func requiresControlPlane(r corev1.NodeSelectorRequirement) bool {
	return slices.Contains(topology.ControlPlaneRoles(), r.Key) && (r.Operator == corev1.NodeSelectorOpExists || r.Operator == corev1.NodeSelectorOpIn)
}

// RequiredNodeAffinity returns the pods' required node affinity, or nil.
func (w *Workload) RequiredNodeAffinity() *corev1.NodeSelector {
	if affinity := w.Pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// Pool returns the nodes that the pods can run on.
func (w *Workload) Pool(facts *topology.Facts) topology.Pool {
	if w.OnControlPlane() {
		return facts.ControlPlane
	}
	pool := facts.Workers
	if pool.Elastic {
		pool.Nodes = max(pool.Nodes, w.Replicas+1) // An elastic pool can always add a node to move to.
		return pool
	}
	// Two pools of the same size are assumed to be the same nodes, as on a single node or a compact cluster.
	if pool.Nodes != facts.ControlPlane.Nodes && w.toleratesControlPlane() {
		pool.Nodes += facts.ControlPlane.Nodes
		pool.Zones = slices.Compact(slices.Sorted(slices.Values(slices.Concat(pool.Zones, facts.ControlPlane.Zones))))
	}
	return pool
}

func (w *Workload) toleratesControlPlane() bool {
	return slices.ContainsFunc(topology.ControlPlaneRoles(), func(role string) bool {
		return w.Tolerates(corev1.Taint{Key: role, Effect: corev1.TaintEffectNoSchedule})
	})
}

// Domain is a kind of topology domain, node or zone, with the number of them that a pool has.
type Domain struct {
	Key, Noun string
	Count     int
}

// Domains returns the kinds of domain that a pool can run out of. An elastic pool cannot run out of any, and
// anti-affinity on a label that no node has does not restrict pods.
func Domains(pool topology.Pool) []Domain {
	if pool.Elastic {
		return nil
	}
	domains := []Domain{{corev1.LabelHostname, "node", pool.Nodes}, {corev1.LabelTopologyZone, "zone", len(pool.Zones)}}
	return slices.DeleteFunc(domains, func(d Domain) bool { return d.Count == 0 })
}

// AntiAffinity returns the pods' anti-affinity, which may be empty.
func (w *Workload) AntiAffinity() corev1.PodAntiAffinity {
	if affinity := w.Pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		return *affinity.PodAntiAffinity
	}
	return corev1.PodAntiAffinity{}
}

// Selects reports whether one of w's affinity terms selects other's pods.
func (w *Workload) Selects(term corev1.PodAffinityTerm, other *Workload) bool {
	inNamespace := slices.Contains(term.Namespaces, other.Namespace) ||
		matches(term.NamespaceSelector, map[string]string{corev1.LabelMetadataName: other.Namespace}) ||
		len(term.Namespaces) == 0 && term.NamespaceSelector == nil && w.Namespace == other.Namespace
	same := func(key string) bool { return w.Pod.Labels[key] != "" && w.Pod.Labels[key] == other.Pod.Labels[key] }
	differs := func(key string) bool {
		return key == appsv1.DefaultDeploymentUniqueLabelKey && w != other || w.Pod.Labels[key] != "" && !same(key)
	}
	return inNamespace && other.hasKnownLabels() && matches(term.LabelSelector, other.Pod.Labels) &&
		!slices.ContainsFunc(term.MatchLabelKeys, differs) && !slices.ContainsFunc(term.MismatchLabelKeys, same)
}

func matches(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(set))
}

// Excludes reports whether w's required anti-affinity keeps the pods of other out of a domain that has one of w's pods.
func (w *Workload) Excludes(other *Workload, domain Domain) bool {
	return slices.ContainsFunc(w.AntiAffinity().RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		return term.TopologyKey == domain.Key && w.Selects(term, other)
	})
}

// HostPort returns a host port that each pod uses, or 0.
func (w *Workload) HostPort() int32 {
	for _, container := range w.Pod.Spec.Containers {
		for _, port := range container.Ports {
			if w.Pod.Spec.HostNetwork {
				return port.ContainerPort
			}
			if port.HostPort != 0 {
				return port.HostPort
			}
		}
	}
	return 0
}

// OnePer reports whether a domain holds at most one of the pods.
func (w *Workload) OnePer(domain Domain) bool {
	return w.Excludes(w, domain) || domain.Key == corev1.LabelHostname && w.HostPort() != 0
}

// HasSelfAntiAffinity reports whether any anti-affinity, required or preferred, keeps the replicas apart.
func (w *Workload) HasSelfAntiAffinity() bool { return len(w.selfAntiAffinityKeys()) > 0 }

// Spread reports whether anything keeps the replicas from all running on one node.
func (w *Workload) Spread() bool { return w.HostPort() != 0 || len(w.spreadKeys()) > 0 }

// selfAntiAffinityKeys lists the topology keys of the anti-affinity among the replicas.
func (w *Workload) selfAntiAffinityKeys() (keys []string) {
	anti := w.AntiAffinity()
	terms := slices.Clone(anti.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, preferred := range anti.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, preferred.PodAffinityTerm)
	}
	for _, term := range terms {
		if w.Selects(term, w) {
			keys = append(keys, term.TopologyKey)
		}
	}
	return keys
}

// spreadKeys lists the topology keys of the anti-affinity and the spread constraints among the replicas.
func (w *Workload) spreadKeys() []string {
	keys := w.selfAntiAffinityKeys()
	for _, constraint := range w.Pod.Spec.TopologySpreadConstraints {
		if matches(constraint.LabelSelector, w.Pod.Labels) {
			keys = append(keys, constraint.TopologyKey)
		}
	}
	return keys
}

// RolloutStalls reports whether a rollout would wait for ever, because no domain is free for its first new pod.
func (w *Workload) RolloutStalls(domain Domain) bool {
	if w.Replicas < domain.Count || !w.surgesFirst(w.Replicas-domain.Count) {
		return false
	}
	return domain.Key == corev1.LabelHostname && w.HostPort() != 0 ||
		slices.ContainsFunc(w.AntiAffinity().RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
			return term.TopologyKey == domain.Key && w.Selects(term, w) &&
				// With that key, old pods do not exclude new ones.
				!slices.Contains(term.MatchLabelKeys, appsv1.DefaultDeploymentUniqueLabelKey)
		})
}

// surgesFirst reports whether a rollout waits for a new pod to be ready before it removes an old one. pending is the
// number of pods that are already unavailable.
func (w *Workload) surgesFirst(pending int) bool {
	if !w.Is("Deployment") || w.Custom || w.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return false
	}
	var update appsv1.RollingUpdateDeployment
	if w.Strategy.RollingUpdate != nil {
		update = *w.Strategy.RollingUpdate
	}
	quarter := intstr.FromString("25%")
	return resolveAmount(intstr.ValueOrDefault(update.MaxUnavailable, quarter), w.Replicas, false) <= pending &&
		resolveAmount(intstr.ValueOrDefault(update.MaxSurge, quarter), w.Replicas, true) > 0
}
