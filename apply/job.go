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

// Recreating a Job runs it again. Most charts put their version in the labels, so a change of labels alone must never
// recreate a Job.

// expiringJobHash returns a hash of what a Job with ttlSecondsAfterFinished runs. It returns "" for any other object.
func expiringJobHash(job *manifest.Object) string {
	if job.ID().GroupKind() != kindJob || job.Field("spec", "ttlSecondsAfterFinished") == nil {
		return ""
	}
	spec := untyped.Map(runtime.DeepCopyJSONValue(job.Field("spec")))
	removeNulls(spec, "") // A Job that is inherited from Helm has not been normalized.
	template := untyped.Map(spec["template"])
	work, _ := encodeJSON([]any{template["spec"], untyped.Map(template["metadata"])["annotations"], spec["completions"]})
	return fields.Digest(work)
}

// hasExpired reports whether the Job is missing because it has already run with the same spec and was then deleted.
func hasExpired(op operation, state liveState) bool {
	return !state.exists() && op.next.Run != "" && op.previous.Replacing == nil && op.previous.Run == op.next.Run
}

// keepJobLabels is the rule that keeps a live Job's pod labels, which are immutable.
func keepJobLabels(object ruleInput) (ruleResult, error) {
	labels := object.live.Field("spec", "template", "metadata", "labels")
	if object.GroupKind() != kindJob || labels == nil {
		return ruleResult{}, nil
	}
	metadata := maps.Clone(untyped.Map(object.want.Field("spec", "template", "metadata")))
	if metadata == nil {
		metadata = map[string]any{}
	}
	metadata["labels"] = labels
	edit := fields.Edit{Path: fieldpath.MakePathOrDie("spec", "template", "metadata"), Value: metadata}
	return ruleResult{object: fields.Edited(object.want, edit)}, nil
}

// awaitRunningJob waits until a Job has no active pods, or until the deadline if that is not zero. It stops early if
// all the pods are stuck, since the Job would never finish and its replacement is probably the fix. It polls because
// the Job's status does not show stuck pods.
func (a *Applier) awaitRunningJob(ctx context.Context, op operation, deadline time.Time) error {
	const waiting = "waiting for the running Job to finish"
	for ; ctx.Err() == nil; parallel.Sleep(ctx, pollInterval) {
		job, err := a.getObject(ctx, op.resource, op.ID)
		if err != nil {
			return cluster.IgnoreNotFound(err)
		}
		if active, _ := job.Field("status", "active").(int64); active == 0 || !deadline.IsZero() && time.Now().After(deadline) {
			return nil
		}
		pods := filter(a.listPods(ctx, job), func(pod corev1.Pod) bool {
			return pod.Status.Phase == corev1.PodPending || pod.Status.Phase == corev1.PodRunning
		})
		if len(pods) > 0 && len(filter(pods, health.Stuck)) == len(pods) {
			return nil
		}
		a.report(Event{Object: op.ID, Message: waiting, Waiting: true})
	}
	return fmt.Errorf("%s: %w", waiting, context.Cause(ctx))
}
