package effect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/topoform/topoform/manifest"
)

// OnQuota returns a [PodRefused] effect for each workload that a quota stops. Either the workloads together exceed the
// quota, or it has no room for the extra pod that a rollout has to start first. A rollout that is only slowed down is
// not reported. nodes tell how many pods a DaemonSet has, and may be empty.
func OnQuota(all []Pods, quota corev1.ResourceQuota, nodes []corev1.Node) []Effect {
	all = slices.DeleteFunc(slices.Clone(all), func(p Pods) bool { return p.Pod.Namespace != quota.Namespace })
	var effects []Effect
	reported := map[manifest.ID]bool{}
	for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		for _, effect := range onQuotaResource(all, quota, name, nodes) {
			if !reported[effect.Object] {
				reported[effect.Object] = true
				effects = append(effects, effect)
			}
		}
	}
	return effects
}

// onQuotaResource is [OnQuota] for one of the quota's resources.
func onQuotaResource(all []Pods, quota corev1.ResourceQuota, name corev1.ResourceName, nodes []corev1.Node) []Effect {
	hard, used := quota.Spec.Hard[name], quota.Status.Used[name]
	free := max(hard.MilliValue()-used.MilliValue(), 0)
	amount := func(milli int64) *resource.Quantity { return resource.NewMilliQuantity(milli, hard.Format) }

	var growth int64
	demands := make([]demand, len(all))
	for i, p := range all {
		demands[i] = p.demandOn(quota.Spec, name, nodes)
		growth += demands[i].permanent
	}
	var effects []Effect
	for i, d := range demands {
		effect := Effect{Name: PodRefused, Object: all[i].Object, Cause: manifest.ID{Kind: "ResourceQuota", Namespace: quota.Namespace, Name: quota.Name}}
		peak := growth + d.temporary
		switch {
		case peak <= free:
			continue
		case d.permanent > 0 && growth > free:
			effect.Message = fmt.Sprintf("the release's pods need %s more of %s", amount(growth), name)
		case d.temporary > 0 && all[i].Old != nil:
			effect.Message = fmt.Sprintf("with the rollout's surge, the pods need %s more of %s", amount(peak), name)
			effect.Fix = "raise the quota, or let an old pod go first with maxUnavailable: 1"
		case d.temporary > 0:
			effect.Message = fmt.Sprintf("while it runs, the pods need %s more of %s", amount(peak), name)
		default:
			continue
		}
		effect.Message += fmt.Sprintf(", and %s has %s of %s left", effect.Cause, amount(free), &hard)
		effects = append(effects, effect)
	}
	return effects
}

// demand is how much more of a resource a workload needs, in thousandths. temporary comes on top of permanent, during a
// rollout or while a Job runs.
type demand struct{ permanent, temporary int64 }

func (p Pods) demandOn(quota corev1.ResourceQuotaSpec, name corev1.ResourceName, nodes []corev1.Node) demand {
	w, pods := p.workload, int64(p.newCount(nodes))
	each, eachOld := quotaUsage(p.Pod, quota, name), quotaUsage(p.Old, quota, name)
	if w.IsHook() || w.Is("Job", "CronJob") {
		return demand{temporary: min(pods, 1) * each} // One pod at a time is enough for a Job.
	}
	d := demand{permanent: pods*each - int64(p.oldCount())*eachOld}
	r := w.rollout(int(pods))
	switch {
	case p.Old == nil || !p.NewTemplate || pods == 0:
	case r.replaced == 0:
		d.permanent = (pods - int64(p.oldCount())) * each
	case r.unavailable == 0:
		// The peak is at the first step of the rollout if the old pod is larger, and otherwise at the last.
		d.temporary = max(pods*eachOld+each, pods*each+eachOld) - pods*each
	}
	return d
}

// Surges reports whether a new pod has to be created while all the old ones still run.
func (p Pods) Surges() bool {
	r := p.workload.rollout(max(p.oldCount(), 1))
	return p.Starts() && (p.Old == nil || !p.NewTemplate || r.replaced > 0 && r.unavailable == 0)
}

// quotaUsage is how much of a resource a quota counts for one pod, in thousandths.
func quotaUsage(pod *corev1.Pod, quota corev1.ResourceQuotaSpec, name corev1.ResourceName) int64 {
	if pod == nil || !inScope(pod, quota) {
		return 0
	}
	if name == corev1.ResourcePods || name == "count/pods" {
		return 1000
	}
	amounts := resourcehelper.PodRequests
	plain := strings.TrimPrefix(string(name), "requests.")
	if limited, isLimit := strings.CutPrefix(plain, "limits."); isLimit {
		amounts = resourcehelper.PodLimits
		plain = limited
	}
	amount := amounts(pod, resourcehelper.PodResourcesOptions{})[corev1.ResourceName(plain)]
	return amount.MilliValue()
}

func inScope(pod *corev1.Pod, quota corev1.ResourceQuotaSpec) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, scope := range quota.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.ScopeSelector != nil {
		scopes = append(scopes, quota.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !matchesScope(pod, scope) })
}

// matchesScope reports whether a pod is in a quota's scope. It returns false for a scope that it does not know.
func matchesScope(pod *corev1.Pod, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{ExcludeOverhead: true})
		return (requests.Cpu().IsZero() && requests.Memory().IsZero()) == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		class := pod.Spec.PriorityClassName
		return map[corev1.ScopeSelectorOperator]bool{
			corev1.ScopeSelectorOpExists: class != "", corev1.ScopeSelectorOpDoesNotExist: class == "",
			corev1.ScopeSelectorOpIn: slices.Contains(scope.Values, class), corev1.ScopeSelectorOpNotIn: !slices.Contains(scope.Values, class),
		}[scope.Operator]
	default:
		return false
	}
}
