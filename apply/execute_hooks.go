package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply/internal/health"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// runHooks runs an event's hooks one after another. Their objects are deleted only after all have run, because a later
// hook may need an earlier one, such as its ServiceAccount.
func (e executor) runHooks(ctx context.Context, event manifest.HookEvent, hooks []operation) (stepResult, error) {
	if len(hooks) == 0 {
		return stepResult{}, nil
	}
	result := stepResult{hookObjects: map[manifest.ID]*metav1.PartialObjectMetadata{}}
	var succeeded []operation
	for _, planned := range filter(hooks, func(hook operation) bool { return hook.Action == RunHook }) {
		hook, err := e.runHook(ctx, planned, event)
		result.hookObjects[hook.ID] = hook.liveMeta
		if err != nil {
			failure := hook.wrapError(&HookError{Event: event, Err: err})
			if _, unread := errors.AsType[*UnreadError](err); unread {
				return result, failure // The hook may still be running, or may have succeeded, so nothing is cleaned up.
			}
			var cleanUpErr error
			result.deletedHooks, cleanUpErr = e.cleanUpAfterFailure(ctx, hook, succeeded)
			return result, errors.Join(failure, cleanUpErr)
		}
		e.applier.report(Event{Object: hook.ID, Message: string(event) + " hook succeeded"})
		hook.Deferred = ""
		succeeded = append(succeeded, hook)
		result.changes = append(result.changes, hook.Change)
	}

	var err error
	result.deletedHooks, err = e.cleanUpHooks(ctx, succeeded, manifest.HookSucceeded)
	if err == nil && event != manifest.Test {
		result.hooksRan = []manifest.HookEvent{event}
		result.checkpoint = true
	}
	return result, err
}

// runHook writes a hook's object and, for a Job or a Pod, waits until it has finished. If the write succeeded, the
// returned operation holds the metadata of the new object, even when there is an error.
func (e executor) runHook(ctx context.Context, hook operation, event manifest.HookEvent) (operation, error) {
	hook.liveMeta = nil
	err := e.retry(ctx, hook, func(bool) (err error) {
		hook.resource, err = e.applier.discoverResource(ctx, hook)
		return err
	})
	if err != nil {
		return hook, err
	}
	// An earlier hook may have made or removed the object since the plan.
	live, err := e.applier.metadataClient(hook.resource, hook.Namespace).Get(ctx, hook.Name, metav1.GetOptions{})
	if cluster.IgnoreNotFound(err) != nil {
		return hook, err
	}

	write := hook
	write.Action = Update
	write.liveMeta = live
	write.request.live = nil
	replace, err := e.mustReplaceHook(ctx, hook, live)
	if err != nil {
		return hook, err
	}
	var deadline time.Time
	if replace {
		write.Action = Replace
		// Stop waiting for an old Job once it is older than the timeout, so that a Job that hangs cannot block its own fix.
		if end, limited := ctx.Deadline(); limited {
			deadline = live.CreationTimestamp.Add(end.Sub(e.plan.startedAt))
		}
	}
	_, hook.liveMeta, err = e.write(ctx, write, deadline)
	if err != nil || !isJobOrPod(hook.ID) {
		return hook, err
	}
	return hook, e.awaitHook(ctx, hook, event)
}

// mustReplaceHook reports whether a hook's existing object is deleted and created again, rather than updated. A Job or a
// Pod only runs again as a new object, so it is replaced whatever its delete policy, even where Helm would fail.
func (e executor) mustReplaceHook(ctx context.Context, hook operation, live *metav1.PartialObjectMetadata) (bool, error) {
	wantsNewObject := isJobOrPod(hook.ID) || hook.want.DeletedAt(manifest.BeforeHookCreation)
	if live == nil || kinds.HoldsData(hook.GroupKind()) || !wantsNewObject {
		return false, nil
	}
	return e.canDeleteWithoutDataLoss(ctx, hook, live)
}

// awaitHook waits until a hook's Job or Pod has finished. The watch starts at the resourceVersion of the write, so it
// sees the result even if the Job deletes itself immediately.
func (e executor) awaitHook(ctx context.Context, hook operation, event manifest.HookEvent) error {
	last, deleted := hook.want.Object, false
	err := e.applier.awaitObject(ctx, hook, "waiting for the hook to finish", hook.liveMeta.ResourceVersion, func(live *manifest.Object) bool {
		deleted = live == nil
		last = cmp.Or(live, last)
		return deleted || hasFinished(live)
	})
	switch {
	case err == nil && deleted:
		err = errors.New("it was deleted before it finished")
		// A cleanup hook may delete itself, so that is only a warning. A hook that prepares or tests a change must be
		// seen to succeed.
		if !slices.Contains([]manifest.HookEvent{manifest.PreInstall, manifest.PreUpgrade, manifest.PreRollback, manifest.Test}, event) {
			e.applier.report(newWarning(hook.ID, "%v", err))
			return nil
		}
	case err == nil:
		err = hookFailure(last)
	}
	if err != nil {
		return fmt.Errorf("%w%s", err, e.applier.diagnose(ctx, last))
	}
	if hook.want.LogsSuccess() || event == manifest.Test && e.execution.TestLogs {
		e.applier.reportMasked(Event{Object: hook.ID, Message: "its log:" + e.applier.hookLogs(ctx, last)})
	}
	return nil
}

func hasFinished(hook *manifest.Object) bool {
	return hookFailure(hook) != nil || health.Condition(hook, "Complete") != nil || hook.Text("status", "phase") == "Succeeded"
}

// hookFailure returns an error if a Job or a Pod has failed.
func hookFailure(hook *manifest.Object) error {
	if failed := health.Condition(hook, "Failed"); failed != nil {
		return fmt.Errorf("failed: %v", cmp.Or(failed["message"], failed["reason"]))
	}
	if hook.Text("status", "phase") == "Failed" {
		return errors.New("failed")
	}
	return nil
}

// cleanUpAfterFailure applies the delete policies after a hook has failed. As in Helm, a timeout counts as a failure.
// After an interrupt nothing is deleted: the hook may still succeed, and the next run replaces it.
func (e executor) cleanUpAfterFailure(ctx context.Context, failed operation, succeeded []operation) ([]manifest.ID, error) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, nil
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), diagnosisTimeout)
		defer cancel()
	}
	first, firstErr := e.cleanUpHooks(ctx, []operation{failed}, manifest.HookFailed)
	rest, restErr := e.cleanUpHooks(ctx, succeeded, manifest.HookSucceeded)
	return slices.Concat(first, rest), errors.Join(firstErr, restErr)
}

// cleanUpHooks deletes the hooks that have the given delete policy, unless that would delete data.
func (e executor) cleanUpHooks(ctx context.Context, hooks []operation, policy manifest.HookDeletion) (deleted []manifest.ID, err error) {
	for _, hook := range slices.Backward(hooks) {
		holdsData := kinds.HoldsData(hook.GroupKind()) && !e.plan.options.AllowDelete.Matches(hook.ID)
		if hook.liveMeta == nil || !hook.want.DeletedAt(policy) || holdsData {
			continue
		}
		safe, err := e.canDeleteWithoutDataLoss(ctx, hook, hook.liveMeta)
		if err != nil {
			return deleted, hook.wrapError(err)
		}
		if !safe {
			continue
		}
		if err := e.applier.deleteObject(ctx, hook, metav1.DeletePropagationBackground); err != nil {
			return deleted, hook.wrapError(err)
		}
		deleted = append(deleted, hook.ID)
	}
	return deleted, nil
}

// canDeleteWithoutDataLoss reports whether a hook's object can be deleted without the garbage collector deleting a
// claim or similar with it, and warns if it cannot. For example, charts make a database's custom resource a hook so
// that it exists before the migration runs.
func (e executor) canDeleteWithoutDataLoss(ctx context.Context, hook operation, live *metav1.PartialObjectMetadata) (bool, error) {
	if kinds.BuiltIn(hook.GroupKind()) && hook.GroupKind() != kindStatefulSet {
		return true, nil
	}
	hook.liveMeta = live
	loss, err := keepData(e.newPlanner(ctx).newGuardInput(ctx, hook, nil))
	if loss.reason != "" {
		warning := newWarning(hook.ID, "the hook's object is not deleted: %s", loss.reason)
		warning.Needs = Consent{ToDelete, hook.ID}
		e.applier.report(warning)
	}
	return loss.reason == "" && err == nil, err
}
