package apply

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
)

// A Job is work, and making one again does the work again. A chart's version is in most labels, so
// labels alone are never a reason to.

// expiringRun identifies the work of a Job that deletes itself when finished. Other objects have none.
func expiringRun(it *item) string {
	if it.ID().GroupKind() != kindJob || it.Field("spec", "ttlSecondsAfterFinished") == nil {
		return ""
	}
	spec := asMap(runtime.DeepCopyJSONValue(it.Field("spec")))
	removeNulls(spec, "") // An inherited Job is as Helm rendered it.
	template := asMap(spec["template"])
	work, _ := encode([]any{template["spec"], asMap(template["metadata"])["annotations"], spec["completions"]})
	return digest(work)
}

// hasExpired reports whether the Job is gone because it has done this same work.
func hasExpired(s *step) bool {
	gone := s.meta == nil || s.meta.DeletionTimestamp != nil
	return gone && s.next.Run != "" && s.was.Replacing == nil && s.was.Run == s.next.Run
}

// keepJobLabels sends back the pod labels that a Job has, which are immutable.
func keepJobLabels(_ context.Context, _ *planner, s *step) error {
	path := []string{"spec", "template", "metadata", "labels"}
	if s.GroupKind() != kindJob || s.live.Field(path...) == nil {
		return nil
	}
	return unstructured.SetNestedField(s.edit().Object, s.live.Field(path...), path...)
}

// letJobFinish waits while a Job is at work. One whose pods cannot start never will be, and its
// replacement is most likely the cure. The Job's status does not tell of that, so this polls.
func (a *Applier) letJobFinish(ctx context.Context, s *step) error {
	const waiting = "waiting for the running Job to finish"
	for ; ctx.Err() == nil; parallel.Sleep(ctx, pollInterval) {
		job, err := a.get(ctx, s.resource, s.ID)
		if err != nil {
			return cluster.IgnoreNotFound(err)
		}
		if active, _ := job.Field("status", "active").(int64); active == 0 || !s.patience.IsZero() && time.Now().After(s.patience) {
			return nil
		}
		pods := filter(a.podsOf(ctx, job), func(pod corev1.Pod) bool {
			return pod.Status.Phase == corev1.PodPending || pod.Status.Phase == corev1.PodRunning
		})
		if len(pods) > 0 && len(filter(pods, stuck)) == len(pods) {
			return nil
		}
		a.report(Event{Object: s.ID, Message: waiting, Waiting: true})
	}
	return fmt.Errorf("%s: %w", waiting, context.Cause(ctx))
}

// condition returns the object's condition of that type if it is True, or else nil.
func condition(object *manifest.Object, name string) map[string]any {
	for _, listed := range asList(object.Field("status", "conditions")) {
		if asMap(listed)["type"] == name && asMap(listed)["status"] == "True" {
			return asMap(listed)
		}
	}
	return nil
}
