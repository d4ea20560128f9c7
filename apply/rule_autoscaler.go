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

// scaledByChart lists the targets of the chart's own HorizontalPodAutoscalers, and of their like, such
// as KEDA's ScaledObjects.
func scaledByChart(desired *Desired) sets.Set[scaleTarget] {
	targets := sets.New[scaleTarget]()
	for _, want := range desired.objects {
		if name := want.Text("spec", "scaleTargetRef", "name"); name != "" {
			targets.Insert(scaleTarget{cmp.Or(want.Text("spec", "scaleTargetRef", "kind"), "Deployment"), want.id.Namespace, name})
		}
	}
	return targets
}

// leaveAutoscaledReplicas ignores the replicas of a workload that has an autoscaler outside the chart.
func leaveAutoscaledReplicas(object liveObject) (verdict, error) {
	if object.live.Field("spec", "replicas") == nil || slices.Contains(object.ignored, replicasPointer) ||
		stopped(object.want) || restartsFromZero(object) {
		return verdict{}, nil
	}
	autoscalers, err := object.autoscalers()
	scaled := slices.ContainsFunc(autoscalers, func(hpa autoscalingv1.HorizontalPodAutoscaler) bool {
		target := hpa.Spec.ScaleTargetRef
		// One of ours is on its way out, or scaledByChart would have had it.
		return target.Kind == object.Kind && target.Name == object.Name && !object.owner.manages(&hpa)
	})
	if apierrors.IsForbidden(err) {
		scaled, err = scaledByController(object.live), nil
	}
	if !scaled {
		return verdict{}, err
	}
	return verdict{ignore: []string{replicasPointer}, recheck: true}, nil
}

// restartsFromZero reports that the chart raises a count which it had set to zero. An autoscaler stands still there,
// so that change is the chart's to make.
func restartsFromZero(object liveObject) bool {
	return stopped(object.live) && object.want.Field("spec", "replicas") != nil && membership(object.want) == "" &&
		object.ours.Has(replicasPath) && !object.adopting && !slices.Contains(object.options.ignoredPointers(object.ID), replicasPointer)
}

func stopped(object *manifest.Object) bool {
	return object.Field("spec", "replicas") == int64(0)
}

func scaledByController(live metav1.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "scale" && entry.Manager == "kube-controller-manager"
	})
}

func (p planner) autoscalers(ctx context.Context, namespace string) ([]autoscalingv1.HorizontalPodAutoscaler, error) {
	return p.reads.autoscalers.Do(namespace, func() ([]autoscalingv1.HorizontalPodAutoscaler, error) {
		list, err := p.applier.Cluster.Typed.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	})
}
