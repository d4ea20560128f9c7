package operator

import (
	"context"
	"errors"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
)

var errInterrupted = errors.New("interrupted")

// withWait decides whether the apply waits for health before its later hooks and its prune.
//
// Only a new chart or new values do, and unless the file says, only where there is something to lose: in
// a release that has been healthy. Otherwise health is just watched, since a repair or a change of topology
// must not wait for pods on nodes that are gone.
func (w *worker) withWait(target *target) *release.Prepared {
	spec, rolledOut := target.Spec, w.task.rolledOut
	if target == w.good || rolledOut.Inputs == target.digest {
		spec.Atomic, spec.Test, spec.Wait = false, false, new(false)
	} else if spec.Wait == nil && rolledOut.Revision == 0 {
		spec.Wait = new(false)
	}
	changed := *target.Prepared
	changed.Spec = spec
	return &changed
}

// await runs Apply. While that only waits, it gives way to an exit, and once the objects are written to new
// inputs or drift. A hook is left to end or to time out, since the next apply would start it anew.
func (w *worker) await(stop, abort context.Context, target *release.Prepared, options release.ApplyOptions) (result *release.Result, err error) {
	ctx, cancel := context.WithCancelCause(abort)
	defer cancel(nil)
	written, done := newMailbox[apply.Inventory](), make(chan struct{})
	options.Written = written.put
	w.waiting.reset()
	go func() {
		defer close(done)
		err = parallel.Catch(func() (err error) {
			result, err = w.runner.Apply(ctx, target, options)
			return err
		})
	}()

	var (
		stopping                 = stop.Done()
		waiting, changed, edited signal
		inbox                    mailbox[task]
		due                      <-chan time.Time
	)
	for {
		select {
		case <-done:
			if err != nil && ctx.Err() != nil {
				return result, errInterrupted
			}
			return result, err
		case <-stopping:
			stopping, waiting = nil, w.waiting
			continue
		case <-waiting:
			cancel(errInterrupted)
			continue
		case inventory := <-written:
			w.endTurn()
			w.objects.follow(stop, w.task.cluster.api, inventory)
			w.health.readiness = target.Spec.Readiness()
			inbox, changed, edited = w.inbox, w.objects.changed, w.loads.edited
			w.report.upgrading = w.report.upgrading || target.Spec.Waits()
		case next := <-inbox:
			w.accept(next)
		case <-edited:
			w.handle(inputsChanged)
		case <-changed:
		case <-due:
		}

		w.objects.judge()
		w.health.check(stop, w)
		w.publish()
		now := time.Now()
		due = at(earliest(w.health.due(w.objects), w.contested.next(now)))
		if w.givesWay(target.Spec, now) {
			cancel(errInterrupted)
		}
	}
}

// givesWay reports whether the apply in flight is held up by unhealthy objects, while other work is due.
func (w *worker) givesWay(spec release.Spec, now time.Time) bool {
	heldUp := false
	for id := range w.health.unhealthy {
		heldUp = heldUp || spec.Waits() || w.objects.entries[id].Membership != ""
	}
	if spec.Atomic {
		// Each new start would put off its rollback, and that rollback looks like drift.
		return heldUp && w.state.phase == toLoad
	}
	drifted, _ := w.contested.sort(w.objects.drifted, now)
	return heldUp && (w.state.stale || w.state.phase == toLoad || len(drifted) > 0)
}
