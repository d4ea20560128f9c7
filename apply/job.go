package apply

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/apply/internal/health"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// A Job is work, and making one again does the work again. A chart's version is in most labels, so
// labels alone are never a reason to.

// expiringRun identifies the work of a Job that deletes itself when finished. Other objects have none.
func expiringRun(job *manifest.Object) string {
	if job.ID().GroupKind() != kindJob || job.Field("spec", "ttlSecondsAfterFinished") == nil {
		return ""
	}
	spec := untyped.Map(runtime.DeepCopyJSONValue(job.Field("spec")))
	removeNulls(spec, "") // An inherited Job is as Helm rendered it.
	template := untyped.Map(spec["template"])
	work, _ := encode([]any{template["spec"], untyped.Map(template["metadata"])["annotations"], spec["completions"]})
	return fields.Digest(work)
}

// hasExpired reports whether the Job is gone because it has done this same work.
func hasExpired(op operation, state liveState) bool {
	return !state.exists() && op.next.Run != "" && op.was.Replacing == nil && op.was.Run == op.next.Run
}

// keepJobLabels is the rule that sends back the pod labels that a Job has, which are immutable.
func keepJobLabels(object liveObject) (verdict, error) {
	labels := object.live.Field("spec", "template", "metadata", "labels")
	if object.GroupKind() != kindJob || labels == nil {
		return verdict{}, nil
	}
	metadata := maps.Clone(untyped.Map(object.want.Field("spec", "template", "metadata")))
	if metadata == nil {
		metadata = map[string]any{}
	}
	metadata["labels"] = labels
	edit := fields.Edit{Path: fieldpath.MakePathOrDie("spec", "template", "metadata"), Value: metadata}
	return verdict{object: fields.Edited(object.want, edit)}, nil
}

// letJobFinish waits while a Job is at work, at most until the deadline if there is one. A Job whose pods cannot start
// never will be, and its replacement is most likely the cure. The Job's status does not tell of that, so this polls.
func (a *Applier) letJobFinish(ctx context.Context, op operation, deadline time.Time) error {
	const waiting = "waiting for the running Job to finish"
	for ; ctx.Err() == nil; parallel.Sleep(ctx, pollInterval) {
		job, err := a.get(ctx, op.resource, op.ID)
		if err != nil {
			return cluster.IgnoreNotFound(err)
		}
		if active, _ := job.Field("status", "active").(int64); active == 0 || !deadline.IsZero() && time.Now().After(deadline) {
			return nil
		}
		pods := filter(a.podsOf(ctx, job), func(pod corev1.Pod) bool {
			return pod.Status.Phase == corev1.PodPending || pod.Status.Phase == corev1.PodRunning
		})
		if len(pods) > 0 && len(filter(pods, health.Stuck)) == len(pods) {
			return nil
		}
		a.report(Event{Object: op.ID, Message: waiting, Waiting: true})
	}
	return fmt.Errorf("%s: %w", waiting, context.Cause(ctx))
}
