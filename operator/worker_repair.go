package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// Writing a record of more than largeRecord objects takes longer than a repair. For such a release, all the repairs
// within saveDelay share one write of the record.
const (
	largeRecord = 500
	saveDelay   = time.Second
)

// repairState is a worker's state for repairing drift from the stored revision.
type repairState struct {
	*release.Repairer

	// failing objects are retried together after a back-off, so that they do not delay the repair of other objects.
	failing []manifest.ID
	retry   backoff
	err     error
	saveAt  time.Time
}

func (r *repairState) forgetFailure() { r.failing, r.retry, r.err = nil, backoff{}, nil }

func (r *repairState) due() time.Time { return earliest(r.retry.next, r.saveAt) }

// driftSet lists the objects that may need a repair.
type driftSet struct {
	// changed objects are known to have drifted, and suspects have to be read to find out. paused objects have drifted,
	// but are contested and must wait.
	changed, suspects, paused []manifest.ID
	// retrying is set if the suspects are the objects whose last repair failed.
	retrying bool
}

func (d driftSet) due() []manifest.ID { return slices.Concat(d.changed, d.suspects) }

func (w *worker) pendingDrift(now time.Time) driftSet {
	var d driftSet
	d.changed, d.paused = w.driftBackoff.partition(w.objects.drifted, now)
	d.suspects = slices.Collect(maps.Keys(w.objects.suspects))
	if len(w.repairs.failing) > 0 && w.repairs.retry.isDue(now) && len(d.due()) == 0 {
		d.suspects = w.repairs.failing
		d.retrying = true
	}
	return d
}

// claimDrift removes the drift that is about to be repaired from the tracker. It returns the objects that become
// contested with this repair.
func (w *worker) claimDrift(d driftSet) (nowContested []manifest.ID) {
	clear(w.objects.suspects)
	now := time.Now()
	for _, id := range d.changed {
		delete(w.objects.drifted, id)
		if w.state.suspended {
			continue
		}
		becameContested := w.driftBackoff.recordRepair(id, now)
		if becameContested {
			nowContested = append(nowContested, id)
		}
	}
	return nowContested
}

func (w *worker) repair(stop, abort context.Context, d driftSet) {
	nowContested := w.claimDrift(d)
	done, err := w.runRepair(stop, abort, d.due())
	w.objects.updateEntries(done.Entries)
	if len(w.objects.entries) > largeRecord {
		w.repairs.saveAt = earliest(w.repairs.saveAt, time.Now().Add(saveDelay))
	} else {
		w.saveRepairs(abort)
	}
	w.reportChanges(stop, done.Changes, nowContested)
	// Fall back to an apply for known drift, and for an object that a failed repair has left half replaced. Do not for
	// other suspects: a failed apply marks objects as suspects, so that would loop.
	needsApply := slices.ContainsFunc(done.NeedApply, func(id manifest.ID) bool { return d.retrying || slices.Contains(d.changed, id) })
	if needsApply {
		w.transition(applyDue)
	}
	switch {
	case errors.Is(err, release.ErrSuspended):
		w.objects.markSuspect(d.due()...)
		w.setSuspended(stop, true)
	case err != nil:
		failing := slices.Concat(w.repairs.failing, d.due())
		slices.SortFunc(failing, manifest.ID.Compare)
		w.repairs.failing = slices.Compact(failing)
		w.repairs.retry = w.repairs.retry.afterFailure(time.Now(), maxTransientRetryDelay)
		if !errors.Is(err, errInterrupted) {
			w.repairs.err = w.reportFailure(stop, repair, err, w.repairs.err)
		}
	case d.retrying:
		w.repairs.forgetFailure()
		maps.DeleteFunc(w.reportedFailures, func(kind failureKind, _ bool) bool { return kind.action == repair })
	}
}

// runRepair runs a repair in another goroutine. Once the repair only waits, for example for a webhook that is down, any
// other event interrupts it.
func (w *worker) runRepair(stop, abort context.Context, ids []manifest.ID) (release.Repair, error) {
	ctx, cancel := context.WithCancel(abort)
	defer cancel()
	var (
		api, spec = w.task.cluster.api, release.Spec{}
		repaired  release.Repair
		done      = make(chan error, 1)
	)
	if w.lastGood != nil {
		spec = w.lastGood.Spec
	}
	w.waiting.reset()
	go func() {
		done <- parallel.Catch(func() (err error) {
			repaired, err = w.repairs.Repair(ctx, api, spec, ids)
			return err
		})
	}()
	select {
	case err := <-done:
		return repaired, err
	case <-w.waiting:
	}

	select {
	case err := <-done:
		return repaired, err
	case <-stop.Done():
	case next := <-w.inbox:
		w.acceptTask(next)
	case result := <-w.loads.done:
		w.handleLoadResult(stop, result)
	case <-w.loads.edited:
		w.transition(inputsChanged)
	case <-w.recordChanged: // Most repairs hold no lock, so this is how they learn of a suspension.
		w.transition(clusterChanged)
	case <-w.objects.changed:
	}
	cancel()
	if err := <-done; err != nil {
		return repaired, errInterrupted
	}
	return repaired, nil
}

func (w *worker) saveRepairs(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	w.repairs.saveAt = time.Time{}
	if err := w.repairs.Save(ctx); err != nil {
		w.log.Warn("cannot save a repair in the release's record", "error", err)
		w.repairs.saveAt = time.Now().Add(recheckInterval)
	}
}

// reportChanges counts the repaired objects, and records an Event for each that has become contested.
func (w *worker) reportChanges(ctx context.Context, changes []apply.Change, nowContested []manifest.ID) {
	for _, change := range changes {
		w.objects.touched[change.ID] = true
		if change.Drift {
			w.monitor.repairs.WithLabelValues(w.key.split()).Inc()
		}
		if slices.Contains(nowContested, change.ID) {
			culprit := "someone keeps deleting or changing"
			if len(change.Managers) > 0 {
				culprit = strings.Join(change.Managers, ", ") + " keeps changing"
			}
			w.events.warning(ctx, "FieldContested", fmt.Sprintf(
				"release %s: %s %s, so it is repaired less and less often; stop that, or list the field under ignore", w.key, culprit, change.ID))
		}
	}
}
