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

// withWaitPolicy returns the release with Wait, Atomic and Test set for this apply.
//
// Only a new chart or new values wait for health before the later hooks and the prune. Unless the spec sets wait, they
// do so only in a release that has been healthy before. Any other apply does not wait, because a repair or a change of
// topology must not be held up by pods on nodes that are gone.
func (w *worker) withWaitPolicy(inputs *loadedRelease) *release.Prepared {
	spec, lastHealthy := inputs.Spec, w.task.lastHealthy
	if inputs == w.lastGood || lastHealthy.Inputs == inputs.digest {
		spec.Atomic, spec.Test, spec.Wait = false, false, new(false)
	} else if spec.Wait == nil && lastHealthy.Revision == 0 {
		spec.Wait = new(false)
	}
	adjusted := *inputs.Prepared
	adjusted.Spec = spec
	return &adjusted
}

// runApply calls Runner.Apply in another goroutine, and meanwhile keeps reporting health. It cancels the apply in two
// cases. After stop has ended, it does so as soon as the apply waits for anything. Once the objects are written, it
// does so if shouldInterruptApply says that other work is due. Other work does not interrupt a running hook, because
// the next apply would start the hook again.
func (w *worker) runApply(stop, abort context.Context, inputs *release.Prepared, options release.ApplyOptions) (result *release.Result, err error) {
	ctx, cancel := context.WithCancelCause(abort)
	defer cancel(nil)
	written, done := newMailbox[apply.Inventory](), make(chan struct{})
	options.Written = written.put
	w.waiting.reset()
	go func() {
		defer close(done)
		err = parallel.Catch(func() (err error) {
			result, err = w.runner.Apply(ctx, inputs, options)
			return err
		})
	}()

	// A nil channel is never ready. Each of these is set when its events may start to interrupt the apply.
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
			stopping = nil
			waiting = w.waiting
			continue
		case <-waiting:
			cancel(errInterrupted)
			continue
		case inventory := <-written:
			w.releaseSlot()
			w.objects.track(stop, w.task.cluster.api, inventory)
			w.health.readiness = inputs.Spec.Readiness()
			inbox, changed, edited = w.inbox, w.objects.changed, w.loads.edited
			w.report.upgrading = w.report.upgrading || inputs.Spec.Waits()
		case next := <-inbox:
			w.acceptTask(next)
		case <-edited:
			w.transition(inputsChanged)
		case <-changed:
		case <-due:
		}

		w.objects.processEvents()
		w.health.refresh(stop, w)
		w.publishReport()
		now := time.Now()
		due = timerAt(earliest(w.health.due(w.objects), w.driftBackoff.nextExpiry(now)))
		if w.shouldInterruptApply(inputs.Spec, now) {
			cancel(errInterrupted)
		}
	}
}

// shouldInterruptApply reports whether the apply in flight is waiting for unhealthy objects while other work is due.
func (w *worker) shouldInterruptApply(spec release.Spec, now time.Time) bool {
	isWaiting := false
	for id := range w.health.unhealthy {
		isWaiting = isWaiting || spec.Waits() || w.objects.entries[id].Membership != ""
	}
	if spec.Atomic {
		// Only new inputs interrupt an atomic upgrade. A restart would reset the timeout that triggers its rollback,
		// and the rollback itself looks like drift.
		return isWaiting && w.state.phase == toLoad
	}
	drifted, _ := w.driftBackoff.partition(w.objects.drifted, now)
	return isWaiting && (w.state.stale || w.state.phase == toLoad || len(drifted) > 0)
}
