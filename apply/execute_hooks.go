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

// runHooks runs an event's hooks one after another. They are cleaned up only once all have run, since
// one may be the service account of the next.
func (e executor) runHooks(ctx context.Context, event manifest.HookEvent, hooks []operation) (stepResult, error) {
	if len(hooks) == 0 {
		return stepResult{}, nil
	}
	result := stepResult{hookObjects: map[manifest.ID]*metav1.PartialObjectMetadata{}}
	var succeeded []operation
	for _, planned := range filter(hooks, func(hook operation) bool { return hook.Action == RunHook }) {
		hook, err := e.runHook(ctx, planned, event)
		result.hookObjects[hook.ID] = hook.meta
		if _, unread := errors.AsType[*UnreadError](err); unread { // It may be running still, or have succeeded.
			return result, hook.failure(&HookError{Event: event, Err: err})
		} else if err != nil {
			var cleanUpErr error
			result.cleanedUp, cleanUpErr = e.cleanUpAfterFailure(ctx, hook, succeeded)
			return result, errors.Join(hook.failure(&HookError{Event: event, Err: err}), cleanUpErr)
		}
		e.applier.report(Event{Object: hook.ID, Message: string(event) + " hook succeeded"})
		hook.Open = ""
		succeeded, result.changes = append(succeeded, hook), append(result.changes, hook.Change)
	}

	var err error
	result.cleanedUp, err = e.cleanUp(ctx, succeeded, manifest.HookSucceeded)
	if err == nil && event != manifest.Test {
		result.hooksRan, result.checkpoint = []manifest.HookEvent{event}, true
	}
	return result, err
}

// runHook returns the operation with the object that it has made, if it got that far.
func (e executor) runHook(ctx context.Context, hook operation, event manifest.HookEvent) (operation, error) {
	hook.meta = nil
	err := e.retry(ctx, hook, func(bool) (err error) {
		hook.resource, err = e.applier.resolve(ctx, hook)
		return err
	})
	if err != nil {
		return hook, err
	}
	// An earlier hook may have made or removed the object since the plan.
	live, err := e.applier.metadata(hook.resource, hook.Namespace).Get(ctx, hook.Name, metav1.GetOptions{})
	if cluster.IgnoreNotFound(err) != nil {
		return hook, err
	}

	write, deadline := hook, time.Time{}
	write.meta, write.Action, write.request.live = live, Update, nil
	// Work is done again only by a new object. Where Helm would fail on the old one, it is replaced too.
	replaces := live != nil && !kinds.HoldsData(hook.GroupKind()) && (isWork(hook.ID) || hook.want.DeletedAt(manifest.BeforeHookCreation))
	if replaces {
		if replaces, err = e.takesNoData(ctx, hook, live); err != nil {
			return hook, err
		}
	}
	if replaces {
		write.Action = Replace
		// Stop waiting for an old Job once it is older than the timeout, so that one which hangs cannot block its fix.
		if end, limited := ctx.Deadline(); limited {
			deadline = live.CreationTimestamp.Add(end.Sub(e.plan.began))
		}
	}
	if _, hook.meta, err = e.write(ctx, write, deadline); err != nil || !isWork(hook.ID) {
		return hook, err
	}
	return hook, e.awaitHook(ctx, hook, event)
}

// awaitHook watches from the write on, which shows the outcome even of a Job that deletes itself at once.
func (e executor) awaitHook(ctx context.Context, hook operation, event manifest.HookEvent) error {
	last, deleted := hook.want.Object, false
	err := e.applier.await(ctx, hook, "waiting for the hook to finish", hook.meta.ResourceVersion, func(live *manifest.Object) bool {
		deleted, last = live == nil, cmp.Or(live, last)
		return deleted || hasFinished(live)
	})
	switch {
	case err == nil && deleted:
		err = errors.New("it was deleted before it finished")
		// A hook that cleans up may remove itself too. One that prepares a change, or tests it, has to be seen to succeed.
		if !slices.Contains([]manifest.HookEvent{manifest.PreInstall, manifest.PreUpgrade, manifest.PreRollback, manifest.Test}, event) {
			e.applier.report(warning(hook.ID, "%v", err))
			return nil
		}
	case err == nil:
		err = failureOf(last)
	}
	if err != nil {
		return fmt.Errorf("%w%s", err, e.applier.diagnose(ctx, last))
	}
	if hook.want.LogsSuccess() || event == manifest.Test && e.execution.TestLogs {
		e.applier.reportMasked(Event{Object: hook.ID, Message: "its log:" + e.applier.logsOf(ctx, last)})
	}
	return nil
}

func hasFinished(work *manifest.Object) bool {
	return failureOf(work) != nil || health.Condition(work, "Complete") != nil || work.Text("status", "phase") == "Succeeded"
}

func failureOf(work *manifest.Object) error {
	if failed := health.Condition(work, "Failed"); failed != nil {
		return fmt.Errorf("failed: %v", cmp.Or(failed["message"], failed["reason"]))
	}
	if work.Text("status", "phase") == "Failed" {
		return errors.New("failed")
	}
	return nil
}

// cleanUpAfterFailure treats a hook that is out of time as one that has failed, as Helm does. One that was interrupted
// may yet succeed, and the next run replaces it.
func (e executor) cleanUpAfterFailure(ctx context.Context, failed operation, succeeded []operation) ([]manifest.ID, error) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, nil
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), diagnosisTime)
		defer cancel()
	}
	first, firstErr := e.cleanUp(ctx, []operation{failed}, manifest.HookFailed)
	rest, restErr := e.cleanUp(ctx, succeeded, manifest.HookSucceeded)
	return slices.Concat(first, rest), errors.Join(firstErr, restErr)
}

// cleanUp deletes the hooks whose policy names the moment, but none that holds data.
func (e executor) cleanUp(ctx context.Context, hooks []operation, moment manifest.HookDeletion) (deleted []manifest.ID, err error) {
	for _, hook := range slices.Backward(hooks) {
		holdsData := kinds.HoldsData(hook.GroupKind()) && !e.plan.options.AllowDelete.Matches(hook.ID)
		if hook.meta == nil || !hook.want.DeletedAt(moment) || holdsData {
			continue
		}
		harmless, err := e.takesNoData(ctx, hook, hook.meta)
		if harmless {
			err = e.applier.delete(ctx, hook, metav1.DeletePropagationBackground)
		}
		if err != nil {
			return deleted, hook.failure(err)
		} else if harmless {
			deleted = append(deleted, hook.ID)
		}
	}
	return deleted, nil
}

// takesNoData reports whether a hook's object can be deleted with no claim or the like following it, and warns if not.
// Charts make a database's custom resource a hook, to have it before the migration.
func (e executor) takesNoData(ctx context.Context, hook operation, live *metav1.PartialObjectMetadata) (bool, error) {
	if kinds.BuiltIn(hook.GroupKind()) && hook.GroupKind() != kindStatefulSet {
		return true, nil
	}
	hook.meta = live
	loss, err := keepData(e.newPlanner(ctx).leavingObject(ctx, hook, nil))
	if loss.reason != "" {
		held := warning(hook.ID, "the hook's object is not deleted: %s", loss.reason)
		held.Needs = Consent{ToDelete, hook.ID}
		e.applier.report(held)
	}
	return loss.reason == "" && err == nil, err
}
