package operator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/feature/advice"
	"github.com/topoform/topoform/release"
)

const (
	// resyncInterval catches what no watch shows, such as a change in an object that a chart looks up.
	resyncInterval = 10 * time.Minute
	// recheckInterval is for objects that need periodic work even when their fields are unchanged, such as etcd's
	// StatefulSet.
	recheckInterval = 30 * time.Second
)

func (w *worker) applyDesired(stop, abort context.Context, drift driftSet) {
	inputs, view := w.desired, w.task.cluster
	result, err := w.apply(stop, abort, inputs, drift)
	switch {
	case errors.Is(err, errInterrupted):
	case errors.Is(err, release.ErrSuspended):
		w.report.err = nil
	case err == nil:
		w.transition(applySucceeded)
		clear(w.reportedFailures)
		w.lastGood = inputs
		w.report.applied = true
		w.report.cluster = view
		w.report.err = nil
		w.report.lastSuccess = time.Now()
		w.report.rollout = rollout{Revision: result.Revision, Inputs: inputs.digest}
		w.report.version = chartVersion(inputs.Prepared)
	default:
		w.transition(failureEvent(err))
		w.report.err = w.reportFailure(stop, applyDesired, err, w.report.err)
		w.rollbackErr = w.report.err
	}
}

func failureEvent(err error) event {
	switch {
	case errors.Is(err, release.ErrRolledBack):
		return applyRolledBack
	case apply.Retryable(err):
		return applyFailedTransiently
	default:
		return applyFailed
	}
}

func (w *worker) applyLastGood(stop, abort context.Context, drift driftSet) {
	result, err := w.apply(stop, abort, w.lastGood, drift)
	if err == nil {
		w.report.rollout.Revision = result.Revision
	} else if !errors.Is(err, errInterrupted) && !errors.Is(err, release.ErrSuspended) {
		w.log.Warn("cannot apply the last good inputs", "error", err)
		w.applyAt = time.Now().Add(recheckInterval)
	}
}

// apply runs the pipeline once, which also repairs the drift that is due.
func (w *worker) apply(stop, abort context.Context, inputs *loadedRelease, drift driftSet) (*release.Result, error) {
	started := time.Now()
	w.transition(applyStarted)
	w.saveRepairs(abort)
	nowContested := w.claimDrift(drift)

	var result *release.Result
	facts, err := w.factsFor(abort, inputs.Prepared)
	if err == nil {
		result, err = w.runApply(stop, abort, w.withWaitPolicy(inputs), release.ApplyOptions{Facts: facts, Leave: drift.paused})
	}
	w.monitor.reconciles.WithLabelValues(w.key.split()).Inc()
	w.monitor.durations.WithLabelValues(w.key.split()).Observe(time.Since(started).Seconds())
	defer w.garbageLeft.notify()

	w.applyAt = time.Now().Add(resyncInterval)
	if result != nil {
		w.trackResult(stop, result)
		w.reportChanges(stop, result.Changes, nowContested)
	}
	if err == nil {
		w.report.upgrading = false
		w.repairs.forgetFailure()
	} else {
		w.objects.markSuspect(drift.due()...)
	}
	upgradeUnfinished := err != nil && result != nil && result.Upgraded && !errors.Is(err, release.ErrRolledBack)
	if upgradeUnfinished {
		w.lastGood = nil
		w.report.upgrading = true
		w.transition(lastGoodLost)
	}
	if errors.Is(err, errInterrupted) {
		w.transition(applyInterrupted)
	} else {
		w.readRecord(stop)
	}
	return result, err
}

// trackResult updates the watches and timers after an apply, whether or not the apply finished.
func (w *worker) trackResult(ctx context.Context, result *release.Result) {
	w.trackInventory(ctx, result.Inventory)
	w.health.notBefore = time.Time{}
	// RetryAt is in the past if a certificate could not be renewed. Using it would cause a hot loop.
	if result.RetryAt.After(time.Now()) {
		w.applyAt = earliest(w.applyAt, result.RetryAt)
	}
	if result.Upgraded {
		w.log.Info("applied a revision", "revision", result.Revision, "changes", len(result.Changes))
	}
}

// trackInventory watches the inventory's objects, and schedules the periodic work that some of them need.
func (w *worker) trackInventory(ctx context.Context, inventory apply.Inventory) {
	w.objects.track(ctx, w.task.cluster.api, inventory)
	if slices.ContainsFunc(inventory, needsRechecks) {
		w.applyAt = earliest(w.applyAt, time.Now().Add(recheckInterval))
	}
}

func needsRechecks(entry apply.Entry) bool { return entry.Recheck || entry.Membership != "" }

// readRecord loads the current revision for repairs, and finds out whether the release is suspended. The objects of a
// suspended release are still watched, to report their health.
func (w *worker) readRecord(stop context.Context) (status *release.Status, ok bool) {
	status, readiness, err := w.repairs.Read(stop)
	if err != nil {
		if stop.Err() == nil {
			w.log.Warn("cannot read the release's record", "error", err)
		}
		w.applyAt = earliest(w.applyAt, time.Now().Add(discoveryInterval))
		return nil, false
	}
	w.trackInventory(stop, status.Inventory)
	w.health.readiness = readiness
	if status.Suspended || w.state.phase == noInputs {
		w.report.rollout.Revision = status.Revision
	}
	w.setSuspended(stop, status.Suspended)
	return status, true
}

// recheck does the part of an apply that needs no render.
func (w *worker) recheck(stop context.Context) {
	w.transition(applyStarted)
	w.applyAt = time.Now().Add(resyncInterval)
	status, ok := w.readRecord(stop)
	if !ok {
		return
	}
	w.report.fromRecord = w.state.phase == noInputs
	for _, entry := range status.Inventory {
		if needsRechecks(entry) || entry.Withheld != nil {
			w.objects.markSuspect(entry.ID)
		}
	}
}

func (w *worker) setSuspended(ctx context.Context, nowSuspended bool) {
	switch {
	case nowSuspended && !w.state.suspended:
		w.transition(suspended)
		w.repairs.forgetFailure()
		w.events.warning(ctx, "ReleaseSuspended", "release "+string(w.key)+" is suspended, and is left alone until it is resumed")
	case !nowSuspended && w.state.suspended:
		w.transition(resumed)
		w.events.normal(ctx, "ReleaseResumed", "release "+string(w.key)+" is applied again")
	}
}

func (w *worker) onProgress(_ string, event apply.Event) {
	switch {
	case event.Waiting:
		w.waiting.notify()
		w.log.Debug(event.String())
	case event.Warning:
		w.log.Warn(advice.Keys.Event(event))
	default:
		w.log.Info(event.String())
	}
}

func chartVersion(prepared *release.Prepared) string {
	return cmp.Or(prepared.Chart.AppVersion(), prepared.Chart.Version())
}
