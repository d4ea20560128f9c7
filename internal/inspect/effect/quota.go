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

// OnQuota returns a [PodRefused] effect for each workload that a quota stops: since the workloads together outgrow it,
// or since it has no room for the one more pod that a rollout cannot do without. A rollout that only has to go more
// slowly has no effect. nodes tell how many pods a DaemonSet has, and may be empty.
func OnQuota(all []Pods, quota corev1.ResourceQuota, nodes []corev1.Node) []Effect {
	all = slices.DeleteFunc(slices.Clone(all), func(p Pods) bool { return p.Pod.Namespace != quota.Namespace })
	var effects []Effect
	stopped := map[manifest.ID]bool{}
	for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		hard, used := quota.Spec.Hard[name], quota.Status.Used[name]
		demands, growth := make([]demand, len(all)), int64(0)
		for i, p := range all {
			demands[i] = p.demandOn(quota.Spec, name, nodes)
			growth += demands[i].lasting
		}
		amount := func(milli int64) *resource.Quantity { return resource.NewMilliQuantity(milli, hard.Format) }
		for i, d := range demands {
			free := max(hard.MilliValue()-used.MilliValue(), 0)
			effect := Effect{Name: PodRefused, Object: all[i].Object, Cause: manifest.ID{Kind: "ResourceQuota", Namespace: quota.Namespace, Name: quota.Name}}
			needs := growth + d.passing
			switch {
			case stopped[effect.Object] || needs <= free:
				continue
			case d.lasting > 0 && growth > free:
				effect.Message = fmt.Sprintf("the release's pods need %s more of %s", amount(growth), name)
			case d.passing > 0 && all[i].Old != nil:
				effect.Message = fmt.Sprintf("with the rollout's surge, the pods need %s more of %s", amount(needs), name)
				effect.Fix = "raise the quota, or let an old pod go first with maxUnavailable: 1"
			case d.passing > 0:
				effect.Message = fmt.Sprintf("while it runs, the pods need %s more of %s", amount(needs), name)
			default:
				continue
			}
			effect.Message += fmt.Sprintf(", and %s has %s of %s left", effect.Cause, amount(free), &hard)
			effects, stopped[effect.Object] = append(effects, effect), true
		}
	}
	return effects
}

// demand is how much more of a resource a workload takes, in thousandths: for good, and beyond that for a while.
type demand struct{ lasting, passing int64 }

func (p Pods) demandOn(quota corev1.ResourceQuotaSpec, name corev1.ResourceName, nodes []corev1.Node) demand {
	s, pods := p.subject, int64(p.newCount(nodes))
	each, eachOld := charge(p.Pod, quota, name), charge(p.Old, quota, name)
	if s.IsHook() || s.Is("Job", "CronJob") {
		return demand{passing: min(pods, 1) * each} // The others can wait their turn.
	}
	d := demand{lasting: pods*each - int64(p.oldCount())*eachOld}
	r := s.rollout(int(pods))
	switch {
	case p.Old == nil || !p.NewTemplate || pods == 0:
	case r.replaced == 0:
		d.lasting = (pods - int64(p.oldCount())) * each
	case r.unavailable == 0:
		// The peak is at the first step or at the last, whichever pod is the larger.
		d.passing = max(pods*eachOld+each, pods*each+eachOld) - pods*each
	}
	return d
}

// Surges reports whether a new pod has to be created while all the present ones still run.
func (p Pods) Surges() bool {
	r := p.subject.rollout(max(p.oldCount(), 1))
	return p.Starts() && (p.Old == nil || !p.NewTemplate || r.replaced > 0 && r.unavailable == 0)
}

// charge is what a quota counts for one pod, in thousandths.
func charge(pod *corev1.Pod, quota corev1.ResourceQuotaSpec, name corev1.ResourceName) int64 {
	if pod == nil || !inScope(pod, quota) {
		return 0
	}
	if name == corev1.ResourcePods || name == "count/pods" {
		return 1000
	}
	amounts, plain := resourcehelper.PodRequests, strings.TrimPrefix(string(name), "requests.")
	if limited, isLimit := strings.CutPrefix(plain, "limits."); isLimit {
		amounts, plain = resourcehelper.PodLimits, limited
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

// matchesScope takes a pod to be outside a scope that it does not know.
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
