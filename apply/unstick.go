package apply

import (
	"context"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply/internal/health"
	"github.com/topoform/topoform/manifest"
)

// A StatefulSet's controller replaces a pod only once that is Ready. So a pod that is broken on a bad template would
// outlast the fix, or the rollback, for ever. A plan deletes those that it sees, and a wait those that it meets.

// brokenPodsOf lists the pods that the controller means to replace, that serve nobody, and that it is waiting for.
func (a *Applier) brokenPodsOf(ctx context.Context, live *manifest.Object) []corev1.Pod {
	set, err := manifest.As[appsv1.StatefulSet](live)
	if err != nil || set.Status.ObservedGeneration != set.Generation || set.Status.UpdateRevision == "" ||
		set.Spec.UpdateStrategy.Type != appsv1.RollingUpdateStatefulSetStrategyType ||
		set.Status.UpdatedReplicas == set.Status.Replicas || set.Status.ReadyReplicas == set.Status.Replicas {
		return nil
	}
	first, _ := live.Field("spec", "ordinals", "start").(int64)
	partition, _ := live.Field("spec", "updateStrategy", "rollingUpdate", "partition").(int64)
	return filter(a.podsOf(ctx, live), func(pod corev1.Pod) bool {
		ordinal, _ := strconv.ParseInt(strings.TrimPrefix(pod.Name, set.Name+"-"), 10, 64)
		return metav1.IsControlledBy(&pod, set) && pod.DeletionTimestamp == nil && ordinal >= first+partition &&
			health.Unready(pod) && outdatedAndBroken(pod, set)
	})
}

// outdatedAndBroken spares a pod of the last good revision that is merely starting, or recovering.
func outdatedAndBroken(pod corev1.Pod, set *appsv1.StatefulSet) bool {
	revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
	return revision != set.Status.UpdateRevision && (revision != set.Status.CurrentRevision || health.Stuck(pod))
}

// podDeletions are the operations that delete broken pods. A pod is in no inventory.
func (a *Applier) podDeletions(pods []corev1.Pod) []operation {
	resource, _ := a.API.Resource(kindPod.WithVersion("v1"))
	var deletions []operation
	for _, pod := range pods {
		deletions = append(deletions, operation{
			Change: Change{
				ID:     manifest.ID{Kind: kindPod.Kind, Namespace: pod.Namespace, Name: pod.Name},
				Action: Prune, Note: "it is broken on an outdated template, and holds up its StatefulSet",
			},
			resource: resource, meta: &metav1.PartialObjectMetadata{ObjectMeta: pod.ObjectMeta},
		})
	}
	return deletions
}

// deletePods returns the pods that it has deleted. Without the right to, the rollout is the user's to free.
func (a *Applier) deletePods(ctx context.Context, deletions []operation) []Change {
	deleted, _ := collect(ctx, deletions, func(op operation) (Change, error) {
		err := a.delete(ctx, op, metav1.DeletePropagationBackground)
		if err != nil {
			a.reportMasked(warning(op.ID, "%s, but cannot be deleted: %v", op.Note, err))
		} else {
			a.report(Event{Object: op.ID, Message: "deleted, as it was broken on an outdated template"})
		}
		return op.Change, err
	})
	return deleted
}
