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
	// recheckInterval is for objects that depend on more than their fields, as etcd's members do.
	recheckInterval = 30 * time.Second
)

func (w *worker) applyWanted(stop, abort context.Context, drift drift) {
	target, seen := w.wanted, w.task.cluster
	result, err := w.apply(stop, abort, target, drift)
	switch {
	case errors.Is(err, errInterrupted):
	case errors.Is(err, release.ErrSuspended):
		w.report.err = nil
	case err == nil:
		w.handle(applySucceeded)
		clear(w.announced)
		w.good = target
		w.report.applied, w.report.cluster, w.report.err, w.report.lastSuccess = true, seen, nil, time.Now()
		w.report.rollout, w.report.version = rollout{Revision: result.Revision, Inputs: target.digest}, versionOf(target.Prepared)
	default:
		w.handle(failureOf(err))
		w.report.err = w.failed(stop, applyWanted, err, w.report.err)
		w.rollback = w.report.err
	}
}

func failureOf(err error) event {
	switch {
	case errors.Is(err, release.ErrRolledBack):
		return applyRolledBack
	case apply.Retryable(err):
		return applyFailedForNow
	default:
		return applyRefused
	}
}

func (w *worker) applyLastGood(stop, abort context.Context, drift drift) {
	result, err := w.apply(stop, abort, w.good, drift)
	if err == nil {
		w.report.rollout.Revision = result.Revision
	} else if !errors.Is(err, errInterrupted) && !errors.Is(err, release.ErrSuspended) {
		w.log.Warn("cannot keep up the last good inputs", "error", err)
		w.applyAt = time.Now().Add(recheckInterval)
	}
}

// apply runs the pipeline once, which also repairs the drift that is due.
func (w *worker) apply(stop, abort context.Context, target *target, drift drift) (*release.Result, error) {
	started := time.Now()
	w.handle(applyStarted)
	w.saveRepairs(abort)
	nowContested := w.claim(drift)

	var result *release.Result
	facts, err := w.facts(abort, target.Prepared)
	if err == nil {
		result, err = w.await(stop, abort, w.withWait(target), release.ApplyOptions{Facts: facts, Leave: drift.paused})
	}
	w.monitor.reconciles.WithLabelValues(w.key.split()).Inc()
	w.monitor.durations.WithLabelValues(w.key.split()).Observe(time.Since(started).Seconds())
	defer w.afterApply.notify()

	w.applyAt = time.Now().Add(resyncInterval)
	if result != nil {
		w.noteResult(stop, result)
		w.noteChanges(stop, result.Changes, nowContested)
	}
	if err == nil {
		w.report.upgrading = false
		w.repairs.forgetFailure()
	} else {
		w.objects.suspect(drift.due()...)
	}
	if err != nil && result != nil && result.Upgraded && !errors.Is(err, release.ErrRolledBack) {
		w.good, w.report.upgrading = nil, true
		w.handle(lastGoodLost)
	}
	if errors.Is(err, errInterrupted) {
		w.handle(applyInterrupted)
	} else {
		w.readRecord(stop)
	}
	return result, err
}

// noteResult takes in what an apply did, whether or not it got to its end.
func (w *worker) noteResult(ctx context.Context, result *release.Result) {
	w.follow(ctx, result.Inventory)
	w.health.next = time.Time{}
	// A certificate that could not be renewed stays due.
	if result.RetryAt.After(time.Now()) {
		w.applyAt = earliest(w.applyAt, result.RetryAt)
	}
	if result.Upgraded {
		w.log.Info("applied a revision", "revision", result.Revision, "changes", len(result.Changes))
	}
}

// follow watches the objects of this inventory from now on.
func (w *worker) follow(ctx context.Context, inventory apply.Inventory) {
	w.objects.follow(ctx, w.task.cluster.api, inventory)
	if slices.ContainsFunc(inventory, needsRechecks) {
		w.applyAt = earliest(w.applyAt, time.Now().Add(recheckInterval))
	}
}

func needsRechecks(entry apply.Entry) bool { return entry.Recheck || entry.Membership != "" }

// readRecord readies the repairs for the current revision, and finds out whether the release is suspended. A person's
// edits to one that is are not repaired, but their health is still reported.
func (w *worker) readRecord(stop context.Context) (status *release.Status, ok bool) {
	status, readiness, err := w.repairs.Read(stop)
	if err != nil {
		if stop.Err() == nil {
			w.log.Warn("cannot read the release's record", "error", err)
		}
		w.applyAt = earliest(w.applyAt, time.Now().Add(discoveryInterval))
		return nil, false
	}
	w.follow(stop, status.Inventory)
	w.health.readiness = readiness
	if status.Suspended || w.state.phase == noInputs {
		w.report.rollout.Revision = status.Revision
	}
	w.setSuspended(stop, status.Suspended)
	return status, true
}

// recheck does what can be done of an apply without a render.
func (w *worker) recheck(stop context.Context) {
	w.handle(applyStarted)
	w.applyAt = time.Now().Add(resyncInterval)
	status, ok := w.readRecord(stop)
	if !ok {
		return
	}
	w.report.fromRecord = w.state.phase == noInputs
	for _, entry := range status.Inventory {
		if needsRechecks(entry) || entry.Withheld != nil {
			w.objects.suspect(entry.ID)
		}
	}
}

func (w *worker) setSuspended(ctx context.Context, isSuspended bool) {
	switch {
	case isSuspended && !w.state.suspended:
		w.handle(suspended)
		w.repairs.forgetFailure()
		w.announce.warning(ctx, "ReleaseSuspended", "release "+string(w.key)+" is suspended, and is left alone until it is resumed")
	case !isSuspended && w.state.suspended:
		w.handle(resumed)
		w.announce.normal(ctx, "ReleaseResumed", "release "+string(w.key)+" is applied again")
	}
}

func (w *worker) progress(_ string, event apply.Event) {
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

func versionOf(prepared *release.Prepared) string {
	return cmp.Or(prepared.Chart.AppVersion(), prepared.Chart.Version())
}
