package check

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/inspect/workload"
)

func budgetBlocksDrain(v *clusterView, budget *workload.Budget) (message, fix string) {
	covered := v.CoveredBy(budget)
	if budget.SetsBothLimits() {
		return "it sets both minAvailable and maxUnavailable, which the apiserver rejects", suggestFit("keep only maxUnavailable", covered...)
	}
	// A drain does not evict the pods of a DaemonSet, though a budget may count them.
	evicted := slices.DeleteFunc(slices.Clone(covered), func(w *workload.Workload) bool { return w.Is("DaemonSet") })
	if len(evicted) == 0 {
		return "", ""
	}
	pods, oneNode := 0, true
	for _, w := range evicted {
		if others := slices.DeleteFunc(v.BudgetsOf(w), func(b *workload.Budget) bool { return b == budget }); len(others) > 0 {
			return fmt.Sprintf("%s also selects the pods of %s, and a pod under two budgets cannot be evicted", others[0].ID(), w.ID()),
				"remove one of the budgets, or narrow its selector"
		}
		pods += w.Replicas
		oneNode = oneNode && w.Pool(v.facts).Nodes == 1
	}
	if len(evicted) < len(covered) {
		// Any other limit is relative to the pods' scale subresource, which a DaemonSet does not have.
		if minimum := budget.Spec.MinAvailable; minimum != nil && minimum.Type == intstr.Int {
			return "", ""
		}
		return "it also selects a DaemonSet's pods, whose total the disruption controller cannot compute, so it allows no eviction",
			"narrow its selector to " + joinIDs(evicted)
	}
	switch keeps := budget.DesiredHealthy(pods); {
	case keeps >= pods:
		return fmt.Sprintf("with %s and %s of %s, it allows no eviction", describeSetting(budget), text.Count(pods, "replica"), joinIDs(evicted)),
			suggestFit("set only maxUnavailable: 1, and no budget on a single node", evicted...)
	case keeps > 0 && oneNode:
		return fmt.Sprintf("it keeps %s of %s running, and there is no other node to move to", text.Count(keeps, "pod"), joinIDs(evicted)),
			suggestFit("render no budget on a single node", evicted...)
	}
	return "", ""
}

func describeSetting(budget *workload.Budget) string {
	switch spec := budget.Spec; {
	case spec.MinAvailable != nil:
		return "minAvailable: " + spec.MinAvailable.String()
	case spec.MaxUnavailable != nil:
		return "maxUnavailable: " + spec.MaxUnavailable.String()
	}
	return "neither minAvailable nor maxUnavailable"
}

func unhealthyPodsBlockDrain(v *clusterView, budget *workload.Budget) (message, fix string) {
	covered := v.CoveredBy(budget)
	if !v.facts.Supports.UnhealthyPodEvictionPolicy || budget.EvictsUnhealthy() || len(covered) == 0 ||
		slices.ContainsFunc(covered, func(w *workload.Workload) bool { return !w.Stateless() }) {
		return "", ""
	}
	fix = "set unhealthyPodEvictionPolicy: AlwaysAllow"
	if budget.Spec.UnhealthyPodEvictionPolicy == nil {
		fix = suggestFit(fix, covered...)
	}
	return fmt.Sprintf("if the pods of %s crash-loop, it lets none of them be evicted", joinIDs(covered)), fix
}

func toleratesCordon(_ *clusterView, w *workload.Workload) (message, fix string) {
	if w.Is("Pod") || !w.ToleratesCordon() { // Nothing recreates a bare Pod.
		return "", ""
	}
	return "it tolerates the taint of a cordoned node, so an evicted pod can return to the node being drained",
		"tolerate only the taints that it needs, by key, or use --fit evictable=" + w.ID().String()
}

func blocksScaleDown(v *clusterView, w *workload.Workload) (message, fix string) {
	// A Job ends by itself, and the cluster autoscaler does not remove control plane nodes.
	if w.Is("Job", "CronJob") || w.OnControlPlane() || w.Pod.Annotations[workload.SafeToEvict] == "true" {
		return "", ""
	}
	const effect = ", so the cluster autoscaler will not remove their node"
	fit := "use --fit evictable=" + w.ID().String()
	if volumes := w.LocalVolumes(); len(volumes) > 0 {
		list := strings.Join(volumes, ",")
		return "its pods have local storage (" + list + ")" + effect,
			fmt.Sprintf("if that data may be lost, annotate the pods %s: %s, or %s", workload.SafeToEvictVolumes, list, fit)
	}
	if w.Namespace == metav1.NamespaceSystem && len(v.BudgetsOf(w)) == 0 {
		return "its pods are in kube-system and have no budget" + effect,
			fmt.Sprintf(`annotate the pods %s: "true", or %s`, workload.SafeToEvict, fit)
	}
	return "", ""
}
