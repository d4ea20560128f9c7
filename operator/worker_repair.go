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

// A record of more than largeRecord objects takes longer to write than an object to repair. So saveDelay gathers what
// several repairs change in it into one write.
const (
	largeRecord = 500
	saveDelay   = time.Second
)

// repairs is a worker's repair of drift from the stored revision.
type repairs struct {
	*release.Repairer

	// failing objects are retried together after a back-off, so that they hold up no other.
	failing []manifest.ID
	retry   backoff
	err     error
	saveAt  time.Time
}

func (r *repairs) forgetFailure() { r.failing, r.retry, r.err = nil, backoff{}, nil }

func (r *repairs) due() time.Time { return earliest(r.retry.next, r.saveAt) }

// drift is the objects that may need a repair.
type drift struct {
	// changed objects are known to differ, and suspects have to be read to tell. paused ones are contested, and wait.
	changed, suspects, paused []manifest.ID
	// retrying is set where the suspects include those whose repair has failed.
	retrying bool
}

func (d drift) due() []manifest.ID { return slices.Concat(d.changed, d.suspects) }

func (w *worker) drift(now time.Time) drift {
	var d drift
	d.changed, d.paused = w.contested.sort(w.objects.drifted, now)
	d.suspects = slices.Collect(maps.Keys(w.objects.suspects))
	if len(w.repairs.failing) > 0 && w.repairs.retry.isDue(now) && len(d.due()) == 0 {
		d.suspects, d.retrying = w.repairs.failing, true
	}
	return d
}

// claim takes the drift that is due off the list, and returns the objects that become contested with this repair.
func (w *worker) claim(d drift) (nowContested []manifest.ID) {
	clear(w.objects.suspects)
	now := time.Now()
	for _, id := range d.changed {
		delete(w.objects.drifted, id)
		if !w.state.suspended && w.contested.repairing(id, now) {
			nowContested = append(nowContested, id)
		}
	}
	return nowContested
}

func (w *worker) repair(stop, abort context.Context, d drift) {
	nowContested := w.claim(d)
	done, err := w.awaitRepair(stop, abort, d.due())
	w.objects.update(done.Entries)
	if len(w.objects.entries) > largeRecord {
		w.repairs.saveAt = earliest(w.repairs.saveAt, time.Now().Add(saveDelay))
	} else {
		w.saveRepairs(abort)
	}
	w.noteChanges(stop, done.Changes, nowContested)
	// A suspect is no reason for an apply, since an apply that fails makes suspects.
	if slices.ContainsFunc(done.NeedApply, func(id manifest.ID) bool { return slices.Contains(d.changed, id) }) {
		w.handle(applyDue)
	}
	switch {
	case errors.Is(err, release.ErrSuspended):
		w.objects.suspect(d.due()...)
		w.setSuspended(stop, true)
	case err != nil:
		failing := slices.Concat(w.repairs.failing, d.due())
		slices.SortFunc(failing, manifest.ID.Compare)
		w.repairs.failing, w.repairs.retry = slices.Compact(failing), w.repairs.retry.failed(time.Now(), maxPassingRetryDelay)
		if !errors.Is(err, errInterrupted) {
			w.repairs.err = w.failed(stop, repair, err, w.repairs.err)
		}
	case d.retrying:
		w.repairs.forgetFailure()
		maps.DeleteFunc(w.announced, func(kind failureKind, _ bool) bool { return kind.action == repair })
	}
}

// awaitRepair runs a repair. Once that only waits, as for a webhook that is down, it gives way to any other work.
func (w *worker) awaitRepair(stop, abort context.Context, ids []manifest.ID) (release.Repair, error) {
	ctx, cancel := context.WithCancel(abort)
	defer cancel()
	var (
		api, spec = w.task.cluster.api, release.Spec{}
		repaired  release.Repair
		done      = make(chan error, 1)
	)
	if w.good != nil {
		spec = w.good.Spec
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
		w.accept(next)
	case result := <-w.loads.done:
		w.takeLoaded(stop, result)
	case <-w.loads.edited:
		w.handle(inputsChanged)
	case <-w.outdated: // A repair holds no lock, so this is how it learns of a suspension.
		w.handle(clusterChanged)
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
		w.log.Warn("cannot note a repair in the release's record", "error", err)
		w.repairs.saveAt = time.Now().Add(recheckInterval)
	}
}

func (w *worker) noteChanges(ctx context.Context, changes []apply.Change, nowContested []manifest.ID) {
	for _, change := range changes {
		w.objects.touched[change.ID] = true
		if change.Drift {
			w.monitor.repairs.WithLabelValues(w.key.split()).Inc()
		}
		if slices.Contains(nowContested, change.ID) {
			rival := "someone keeps deleting or changing"
			if len(change.Managers) > 0 {
				rival = strings.Join(change.Managers, ", ") + " keeps changing"
			}
			w.announce.warning(ctx, "FieldContested", fmt.Sprintf(
				"release %s: %s %s, so it is repaired less and less often; stop that, or list the field under ignore", w.key, rival, change.ID))
		}
	}
}
