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

// In a rolling update, the StatefulSet controller waits for a pod to be Ready before it replaces the pod. A pod that
// crashes because of a bad template therefore blocks the fix, or the rollback, forever. So a plan deletes such pods,
// and so does a wait.

// listBrokenPods returns the StatefulSet's pods that are outdated and not ready, and so block its rollout.
func (a *Applier) listBrokenPods(ctx context.Context, live *manifest.Object) []corev1.Pod {
	set, err := manifest.As[appsv1.StatefulSet](live)
	if err != nil || !mayBeBlockedInRollout(set) {
		return nil
	}
	first, _ := live.Field("spec", "ordinals", "start").(int64)
	partition, _ := live.Field("spec", "updateStrategy", "rollingUpdate", "partition").(int64)
	return filter(a.listPods(ctx, live), func(pod corev1.Pod) bool {
		ordinal, _ := strconv.ParseInt(strings.TrimPrefix(pod.Name, set.Name+"-"), 10, 64)
		return metav1.IsControlledBy(&pod, set) && pod.DeletionTimestamp == nil && ordinal >= first+partition &&
			health.Unready(pod) && isOutdatedAndBroken(pod, set)
	})
}

// mayBeBlockedInRollout reports whether a rolling update is in progress while some pods are not ready.
func mayBeBlockedInRollout(set *appsv1.StatefulSet) bool {
	statusIsCurrent := set.Status.ObservedGeneration == set.Generation && set.Status.UpdateRevision != ""
	rolling := set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && set.Status.UpdatedReplicas != set.Status.Replicas
	return statusIsCurrent && rolling && set.Status.ReadyReplicas != set.Status.Replicas
}

// isOutdatedAndBroken reports whether an unready pod should be deleted. A pod of the last good revision is deleted only if
// it is stuck, because it may just be starting or recovering.
func isOutdatedAndBroken(pod corev1.Pod, set *appsv1.StatefulSet) bool {
	revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
	return revision != set.Status.UpdateRevision && (revision != set.Status.CurrentRevision || health.Stuck(pod))
}

// newPodDeletions returns the operations that delete broken pods. These pods are not in the inventory.
func (a *Applier) newPodDeletions(pods []corev1.Pod) []operation {
	resource, _ := a.API.Resource(kindPod.WithVersion("v1"))
	var deletions []operation
	for _, pod := range pods {
		deletions = append(deletions, operation{
			Change: Change{
				ID:     manifest.ID{Kind: kindPod.Kind, Namespace: pod.Namespace, Name: pod.Name},
				Action: Prune, Note: "it is broken on an outdated template, and holds up its StatefulSet",
			},
			resource: resource, liveMeta: &metav1.PartialObjectMetadata{ObjectMeta: pod.ObjectMeta},
		})
	}
	return deletions
}

// deletePods returns the deletions that succeeded. A failure, such as a missing RBAC right, is only a warning.
func (a *Applier) deletePods(ctx context.Context, deletions []operation) []Change {
	deleted, _ := collectSuccesses(ctx, deletions, func(op operation) (Change, error) {
		err := a.deleteObject(ctx, op, metav1.DeletePropagationBackground)
		if err != nil {
			a.reportMasked(newWarning(op.ID, "%s, but cannot be deleted: %v", op.Note, err))
		} else {
			a.report(Event{Object: op.ID, Message: "deleted, as it was broken on an outdated template"})
		}
		return op.Change, err
	})
	return deleted
}
