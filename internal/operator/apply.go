package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/advice"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

const (
	// resyncInterval catches what no watch shows, such as a change in an object that a chart looks up.
	resyncInterval = 10 * time.Minute
	// recheckInterval is for objects that depend on more than their fields, as etcd's members do.
	recheckInterval = 30 * time.Second
)

// apply runs the pipeline once.
func (w *worker) apply(stop, abort context.Context, target *release.Prepared, drifted, left []manifest.ID) {
	started, seen := time.Now(), w.task.cluster
	wanted := target == w.wanted && w.read == w.task.generation
	// Drift is counted once. If it is still there after a failure, the retry repairs it.
	w.stale = false
	var contested []manifest.ID
	for _, id := range drifted {
		delete(w.objects.drifted, id)
		if !w.report.suspended && w.fights.repairing(id, started) {
			contested = append(contested, id)
		}
	}

	var result *release.Result
	facts, err := w.facts(abort, target)
	if err == nil {
		result, err = w.await(stop, abort, w.withWait(target), release.ApplyOptions{Facts: facts, Leave: left})
	}
	w.monitor.reconciles.WithLabelValues(w.key.split()).Inc()
	w.monitor.durations.WithLabelValues(w.key.split()).Observe(time.Since(started).Seconds())
	w.afterApply.ring()
	w.dueAt = time.Now().Add(resyncInterval)
	if result != nil {
		w.note(stop, result, contested)
	}

	suspended := errors.Is(err, release.ErrSuspended)
	if suspended || err == nil {
		w.setSuspended(stop, suspended)
	}
	if result != nil && result.Upgraded && !errors.Is(err, release.ErrRolledBack) {
		// The cluster has moved on from the last good inputs, and going back is for a person to ask.
		w.good, w.report.upgrading = nil, true
	}
	switch {
	case errors.Is(err, errInterrupted):
		w.stale = true
	case suspended:
		// A person's edits are not repaired, but their health is still reported.
		if status, err := w.runner.Status(stop, target.Spec.Namespace, target.Spec.Name); err == nil {
			w.objects.follow(stop, seen.api, status.Inventory)
			w.report.rollout.Revision = status.Revision
		}
		if wanted {
			w.report.err = nil
		}
	case err == nil && wanted:
		w.good, w.attempt = target, attempt{}
		w.report.applied, w.report.cluster, w.report.upgrading, w.report.err = true, seen, false, nil
		w.report.rollout, w.report.version = rollout{Revision: result.Revision, Inputs: inputsOf(target)}, versionOf(target)
	case err == nil:
		w.good, w.report.upgrading, w.report.rollout.Revision = target, false, result.Revision
	case !wanted:
		w.log.Warn("cannot keep up the last good inputs", "error", err)
		w.dueAt = time.Now().Add(recheckInterval)
	default:
		w.fail(stop, err)
		if errors.Is(err, release.ErrRolledBack) {
			w.rolledBack = w.report.err
		}
		// The last good inputs must still follow the cluster.
		w.stale = w.good != nil && w.good != target
	}
}

// note takes in what an apply did, whether or not it got to its end.
func (w *worker) note(ctx context.Context, result *release.Result, contested []manifest.ID) {
	w.objects.follow(ctx, w.task.cluster.api, result.Inventory)
	w.health.next = time.Time{}
	// A certificate that could not be renewed stays due.
	if result.RetryAt.After(time.Now()) {
		w.dueAt = earliest(w.dueAt, result.RetryAt)
	}
	if slices.ContainsFunc(result.Inventory, func(entry apply.Entry) bool { return entry.Recheck || entry.Membership != "" }) {
		w.dueAt = earliest(w.dueAt, time.Now().Add(recheckInterval))
	}
	if result.Upgraded {
		w.log.Info("applied a revision", "revision", result.Revision, "changes", len(result.Changes))
	}
	for _, change := range result.Changes {
		w.objects.touched[change.ID] = true
		if change.Drift {
			w.monitor.repairs.WithLabelValues(w.key.split()).Inc()
		}
		if slices.Contains(contested, change.ID) {
			rival := "someone keeps deleting or changing"
			if len(change.Managers) > 0 {
				rival = strings.Join(change.Managers, ", ") + " keeps changing"
			}
			w.announce.warning(ctx, "FieldContested", fmt.Sprintf(
				"release %s: %s %s, so it is repaired less and less often; stop that, or list the field under ignore", w.key, rival, change.ID))
		}
	}
}

func (w *worker) setSuspended(ctx context.Context, suspended bool) {
	if suspended == w.report.suspended {
		return
	}
	w.report.suspended = suspended
	if !suspended {
		w.announce.normal(ctx, "ReleaseResumed", "release "+string(w.key)+" is applied again")
		return
	}
	w.announce.warning(ctx, "ReleaseSuspended", "release "+string(w.key)+" is suspended, and is left alone until it is resumed")
}

func (w *worker) progress(_ string, event apply.Event) {
	switch {
	case event.Waiting:
		w.waiting.ring()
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

// inputsOf identifies a release's inputs as far as they can be: a post-renderer's cannot.
func inputsOf(prepared *release.Prepared) string {
	return cmp.Or(prepared.Digest(), prepared.Chart.Digest()+prepared.Values.Digest())
}
