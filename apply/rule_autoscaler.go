package apply

import (
	"cmp"
	"context"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/manifest"
)

const replicasPointer = "/spec/replicas"

// scaleTarget is an object as an autoscaler names it.
type scaleTarget struct{ kind, namespace, name string }

func targetOf(id manifest.ID) scaleTarget {
	return scaleTarget{id.Kind, id.Namespace, id.Name}
}

// chartAutoscalerTargets lists the targets of all objects in the chart that have a spec.scaleTargetRef, such as
// HorizontalPodAutoscalers and KEDA's ScaledObjects.
func chartAutoscalerTargets(desired *Desired) sets.Set[scaleTarget] {
	targets := sets.New[scaleTarget]()
	for _, want := range desired.objects {
		if name := want.Text("spec", "scaleTargetRef", "name"); name != "" {
			targets.Insert(scaleTarget{cmp.Or(want.Text("spec", "scaleTargetRef", "kind"), "Deployment"), want.id.Namespace, name})
		}
	}
	return targets
}

// ignoreAutoscaledReplicas ignores spec.replicas of a workload that an autoscaler outside the chart targets.
func ignoreAutoscaledReplicas(object ruleInput) (ruleResult, error) {
	if object.live.Field("spec", "replicas") == nil || slices.Contains(object.ignored, replicasPointer) ||
		isScaledToZero(object.want) || restartsFromZero(object) {
		return ruleResult{}, nil
	}
	autoscalers, err := object.listAutoscalers()
	scaled := slices.ContainsFunc(autoscalers, func(hpa autoscalingv1.HorizontalPodAutoscaler) bool {
		target := hpa.Spec.ScaleTargetRef
		// An autoscaler that this release manages is about to be pruned. Otherwise chartAutoscalerTargets would have
		// found it.
		return target.Kind == object.Kind && target.Name == object.Name && !object.owner.manages(&hpa)
	})
	if apierrors.IsForbidden(err) {
		scaled, err = scaledByController(object.live), nil
	}
	if !scaled {
		return ruleResult{}, err
	}
	return ruleResult{ignore: []string{replicasPointer}, recheck: true}, nil
}

// restartsFromZero reports whether the chart scales up a workload that it had scaled to zero. An autoscaler is inactive
// at zero replicas, so the chart has to make that change itself.
func restartsFromZero(object ruleInput) bool {
	return isScaledToZero(object.live) && object.want.Field("spec", "replicas") != nil && resizerName(object.want) == "" &&
		object.ownedFields.Has(replicasPath) && !object.adopting && !slices.Contains(object.options.ignoredPointers(object.ID), replicasPointer)
}

func isScaledToZero(object *manifest.Object) bool {
	return object.Field("spec", "replicas") == int64(0)
}

// scaledByController reports whether the autoscaler controller has written to the scale subresource. It is the fallback
// for a user who may not list autoscalers.
func scaledByController(live metav1.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "scale" && entry.Manager == "kube-controller-manager"
	})
}

func (p planner) listAutoscalers(ctx context.Context, namespace string) ([]autoscalingv1.HorizontalPodAutoscaler, error) {
	return p.reads.autoscalers.Do(namespace, func() ([]autoscalingv1.HorizontalPodAutoscaler, error) {
		list, err := p.applier.Cluster.Typed.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	})
}
