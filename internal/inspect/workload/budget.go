package workload

import (
	"errors"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/topoform/topoform/manifest"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	*manifest.Object

	Namespace string
	Spec      policyv1.PodDisruptionBudgetSpec

	selector labels.Selector
}

func newBudget(o *manifest.Object, namespace string) (*Budget, error) {
	b := &Budget{Object: o, Namespace: namespace}
	err := decodeKeys(o.Field("spec"), &b.Spec, "minAvailable", "maxUnavailable", "selector", "unhealthyPodEvictionPolicy")
	if err != nil {
		return nil, err
	}
	for _, amount := range []*intstr.IntOrString{b.Spec.MinAvailable, b.Spec.MaxUnavailable} {
		if _, err := intstr.GetScaledValueFromIntOrPercent(amount, 1, true); amount != nil && err != nil {
			return nil, errors.New("minAvailable and maxUnavailable take a number without quotes, or a percentage")
		}
	}
	b.selector, err = metav1.LabelSelectorAsSelector(b.Spec.Selector)
	return b, err
}

// Covers reports whether the budget selects w's pods.
func (b *Budget) Covers(w *Workload) bool {
	return b.Namespace == w.Namespace && w.hasKnownLabels() && b.selector.Matches(labels.Set(w.Pod.Labels))
}

// SetsBothLimits reports whether the budget sets both minAvailable and maxUnavailable, which the apiserver rejects.
func (b *Budget) SetsBothLimits() bool {
	return b.Spec.MinAvailable != nil && b.Spec.MaxUnavailable != nil
}

// DesiredHealthy returns how many of the pods must stay healthy, as the disruption controller computes it.
func (b *Budget) DesiredHealthy(pods int) int {
	switch {
	case b.Spec.MaxUnavailable != nil:
		return max(pods-resolveAmount(b.Spec.MaxUnavailable, pods, true), 0)
	case b.Spec.MinAvailable != nil:
		return resolveAmount(b.Spec.MinAvailable, pods, true)
	}
	return pods // With neither field, the controller allows no disruption.
}

// EvictsUnhealthy reports whether a pod that is not ready may always be evicted.
func (b *Budget) EvictsUnhealthy() bool {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	return policy != nil && *policy == policyv1.AlwaysAllow
}

// resolveAmount turns a number or a percentage into a number. A malformed amount counts as zero, and the apiserver
// reports it.
func resolveAmount(amount *intstr.IntOrString, total int, roundUp bool) int {
	count, _ := intstr.GetScaledValueFromIntOrPercent(amount, total, roundUp)
	return count
}
