package apply

import (
	"cmp"
	"context"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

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
	for _, it := range desired.objects {
		if name := it.Text("spec", "scaleTargetRef", "name"); name != "" {
			targets.Insert(scaleTarget{cmp.Or(it.Text("spec", "scaleTargetRef", "kind"), "Deployment"), it.id.Namespace, name})
		}
	}
	return targets
}

// leaveAutoscaledReplicas ignores the replicas of a workload that has an autoscaler outside the chart.
func leaveAutoscaledReplicas(ctx context.Context, p *planner, s *step) error {
	if s.live.Field("spec", "replicas") == nil || hasMembers(s) {
		return nil
	}
	// At zero an autoscaler stands still, so the chart moves a count to zero, and back from there.
	stoppedByUs := s.live.Field("spec", "replicas") == int64(0) && s.object.Field("spec", "replicas") != nil &&
		fieldsOwnedBy(s.live.GetManagedFields(), p.manager()).Has(fieldpath.MakePathOrDie("spec", "replicas"))
	s.restarts = stoppedByUs && !slices.Contains(p.ignoredByUser(s.ID), replicasPointer)
	if s.restarts || stopped(s.object) || slices.Contains(s.next.Ignored, replicasPointer) {
		return nil
	}

	autoscalers, err := p.autoscalers(ctx, s.Namespace)
	scaled := slices.ContainsFunc(autoscalers, func(hpa autoscalingv1.HorizontalPodAutoscaler) bool {
		target := hpa.Spec.ScaleTargetRef
		// One of ours is on its way out, or scaledByChart would have had it.
		return target.Kind == s.Kind && target.Name == s.Name && !p.owns(&hpa, Entry{})
	})
	if apierrors.IsForbidden(err) {
		scaled, err = scaledByController(s.live), nil
	}
	if scaled {
		s.next.Ignored, s.next.Recheck = append(s.next.Ignored, replicasPointer), true
	}
	return err
}

func stopped(object *manifest.Object) bool {
	return object.Field("spec", "replicas") == int64(0)
}

func scaledByController(live metav1.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "scale" && entry.Manager == "kube-controller-manager"
	})
}

func (p *planner) autoscalers(ctx context.Context, namespace string) ([]autoscalingv1.HorizontalPodAutoscaler, error) {
	return p.autoscalersIn.Do(namespace, func() ([]autoscalingv1.HorizontalPodAutoscaler, error) {
		list, err := p.Cluster.Typed.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	})
}
