package effect

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/topology"
)

// placement holds the nodes that remain after each of the scheduler's filters.
type placement struct {
	selected, tolerated, fitting []*corev1.Node
}

func (p Pods) filterNodes(nodes []corev1.Node) placement {
	var remaining placement
	affinity, requests := nodeaffinity.GetRequiredNodeAffinity(p.Pod), p.requests()
	for i := range nodes {
		node := &nodes[i]
		matches, _ := affinity.Match(node) // A malformed term matches nothing.
		if !matches || p.Pod.Spec.NodeName != "" && p.Pod.Spec.NodeName != node.Name {
			continue
		}
		remaining.selected = append(remaining.selected, node)
		if p.untoleratedTaint(node) != nil {
			continue
		}
		remaining.tolerated = append(remaining.tolerated, node)
		if insufficientResource(node, requests) == "" {
			remaining.fitting = append(remaining.fitting, node)
		}
	}
	return remaining
}

func (p Pods) requests() corev1.ResourceList {
	return resourcehelper.PodRequests(p.Pod, resourcehelper.PodResourcesOptions{})
}

// untoleratedTaint returns a taint that keeps the pods off a node, or nil. It ignores taints that report a temporary
// condition of the node, but not a cordon, which stays until someone removes it.
func (p Pods) untoleratedTaint(node *corev1.Node) *corev1.Taint {
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return topology.Place(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint}}}).Worker
	})
	if node.Spec.Unschedulable && !p.workload.Is("DaemonSet") {
		taints = append(taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	for _, taint := range taints {
		bypassed := p.Pod.Spec.NodeName != "" && taint.Effect != corev1.TaintEffectNoExecute
		if !bypassed && !scheduling.TolerationsTolerateTaint(klog.Background(), p.Pod.Spec.Tolerations, &taint, true) {
			return &taint
		}
	}
	return nil
}

// insufficientResource returns a resource of which the node has too little even when empty, or "". A node that reports
// no allocatable resources is assumed to fit.
func insufficientResource(node *corev1.Node, requests corev1.ResourceList) corev1.ResourceName {
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if has := node.Status.Allocatable[name]; len(node.Status.Allocatable) > 0 && has.Cmp(requests[name]) < 0 {
			return name
		}
	}
	return ""
}

// OnNodes returns a [CannotSchedule] effect if the nodes cannot hold the pods, even with nothing else on them. It
// reports nothing for a cluster without nodes, which may create them on demand.
func OnNodes(p Pods, nodes []corev1.Node) []Effect {
	if len(nodes) == 0 || !p.Starts() {
		return nil
	}
	var message string
	switch remaining := p.filterNodes(nodes); {
	case len(remaining.selected) == 0:
		message = "no node matches its pods' " + p.describeSelection()
	case len(remaining.tolerated) == 0:
		node := remaining.selected[0]
		message = fmt.Sprintf("every node that its pods select has a taint that they do not tolerate, such as %s on %s",
			p.untoleratedTaint(node).ToString(), node.Name)
	case len(remaining.fitting) == 0:
		message = p.describeTooLarge(remaining.tolerated)
	default:
		return p.checkOnePerDomain(remaining.fitting)
	}
	return []Effect{{Name: CannotSchedule, Object: p.Object, Message: message}}
}

func (p Pods) describeSelection() string {
	switch spec := p.Pod.Spec; {
	case spec.NodeName != "":
		return "nodeName " + spec.NodeName
	case len(spec.NodeSelector) == 0:
		return "required node affinity"
	case spec.Affinity != nil && spec.Affinity.NodeAffinity != nil &&
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil:
		return fmt.Sprintf("nodeSelector %s and required node affinity", labels.Set(spec.NodeSelector))
	default:
		return fmt.Sprintf("nodeSelector %s", labels.Set(spec.NodeSelector))
	}
}

func (p Pods) describeTooLarge(nodes []*corev1.Node) string {
	requests := p.requests()
	name := insufficientResource(nodes[0], requests)
	largest := slices.MaxFunc(nodes, func(a, b *corev1.Node) int {
		has := a.Status.Allocatable[name]
		return has.Cmp(b.Status.Allocatable[name])
	})
	if other := insufficientResource(largest, requests); other != name {
		return fmt.Sprintf("no node that its pods may use has both the %s and the %s that one requests", name, other)
	}
	asked, has := requests[name], largest.Status.Allocatable[name]
	return fmt.Sprintf("a pod requests %s of %s, and no node that it may use has more than %s", &asked, name, &has)
}

// checkOnePerDomain checks that there are enough nodes or zones for pods that each need their own.
func (p Pods) checkOnePerDomain(nodes []*corev1.Node) []Effect {
	w := p.workload
	if !w.Replicated() {
		return nil
	}
	zones := sets.New[string]()
	for _, node := range nodes {
		zones.Insert(node.Labels[corev1.LabelTopologyZone])
	}
	pool := topology.Pool{Nodes: len(nodes)}
	if !zones.Has("") { // Anti-affinity on zones does not restrict a node without a zone.
		pool.Zones = zones.UnsortedList()
	}
	domains := workload.Domains(pool)
	for _, domain := range domains {
		if w.OnePer(domain) && w.Replicas > domain.Count {
			return []Effect{{Name: CannotSchedule, Object: p.Object, Message: fmt.Sprintf(
				"its %d replicas each need a %s to themselves, and only %d can take them", w.Replicas, domain.Noun, domain.Count)}}
		}
	}
	if stall, stalls := w.stalledRollout(domains); stalls && p.Old != nil && p.NewTemplate && p.oldCount() >= w.Replicas {
		return []Effect{stall}
	}
	return nil
}
