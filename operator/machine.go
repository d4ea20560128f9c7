package operator

import "time"

// workerState is all that a worker's next action follows from. Its methods are pure.
type workerState struct {
	phase phase
	// lastGood says which inputs were last applied in full. They follow the cluster while newer ones are refused.
	lastGood lastGood
	// stale is set when a render may give something else than before.
	stale     bool
	suspended bool
	// rolledBack is set once the wanted inputs have failed as an atomic upgrade. They are not tried again.
	rolledBack bool
	retry      backoff
}

// phase is how far the wanted inputs have come.
type phase int

const (
	// noInputs is for a release that is known only from the operator's state, since its release file does not load.
	noInputs phase = iota
	toLoad
	loading
	toApply
	applied
)

type lastGood int

const (
	noneGood lastGood = iota
	olderGood
	wantedGood
)

type event int

const (
	inputsChanged event = iota
	// reconcileRequested is a person's word that anything may have changed.
	reconcileRequested
	// clusterChanged is for the facts, the record, and whatever else a render reads.
	clusterChanged
	// applyDue is for a resync, a certificate, a membership, or drift that a repair has left.
	applyDue

	loadStarted
	loadedNew
	loadedSame
	loadFailed

	// applyStarted is also for the recheck that stands in for an apply.
	applyStarted
	applySucceeded
	applyInterrupted
	// applyFailedForNow is a failure that time alone may cure, and applyRefused any other.
	applyFailedForNow
	applyRefused
	applyRolledBack
	// lastGoodLost is for an apply that has left a new revision unfinished, since going back is for a person to ask, and
	// for values on the cluster that have changed under the last good inputs.
	lastGoodLost

	suspended
	resumed
)

// after returns the state that an event leads to.
func (s workerState) after(e event, now time.Time) workerState {
	switch e {
	case inputsChanged:
		s.phase, s.retry = toLoad, backoff{}
	case reconcileRequested:
		s.stale, s.rolledBack, s.retry = true, false, backoff{}
	case clusterChanged:
		s.stale, s.retry = true, backoff{}
	case applyDue, applyInterrupted:
		s.stale = true

	case loadStarted:
		s.phase = loading
	case loadedNew:
		s.phase, s.stale, s.rolledBack, s.lastGood = toApply, true, false, min(s.lastGood, olderGood)
	case loadedSame:
		s.phase, s.stale = toApply, true
	case loadFailed:
		s.phase, s.retry = toLoad, s.retry.failed(now, maxRetryDelay)

	case applyStarted:
		s.stale = false
	case applySucceeded:
		s.lastGood, s.retry = wantedGood, backoff{}
		if s.isLoaded() { // Otherwise newer inputs have come in the meantime.
			s.phase = applied
		}
	case applyFailedForNow:
		s = s.failed(now, maxPassingRetryDelay)
	case applyRefused:
		s = s.failed(now, maxRetryDelay)
	case applyRolledBack:
		s = s.failed(now, maxRetryDelay)
		s.rolledBack = true
	case lastGoodLost:
		s.lastGood = noneGood

	case suspended, resumed:
		s.suspended = e == suspended
	}
	return s
}

func (s workerState) failed(now time.Time, limit time.Duration) workerState {
	// What made this apply due may concern the last good inputs too.
	s.stale = s.stale || s.lastGood == olderGood
	if s.isLoaded() {
		s.phase, s.retry = toApply, s.retry.failed(now, limit)
	}
	return s
}

func (s workerState) isLoaded() bool { return s.phase == toApply || s.phase == applied }

type action int

const (
	idle action = iota
	load
	applyWanted
	applyLastGood
	// recheck stands in for an apply when there are no inputs to apply: it reads the record, and tends to the objects that
	// depend on more than their fields.
	recheck
	repair
)

// circumstances are what a worker knows beyond its state.
type circumstances struct {
	now time.Time
	// blocked is set while a release that the wanted inputs need is not ready.
	blocked bool
	drift   bool
}

// next returns what to do now. An apply comes before a repair, since new inputs may ask for the very edit that looks
// like drift.
func (s workerState) next(c circumstances) action {
	switch {
	case s.phase == toLoad && s.retry.isDue(c.now):
		return load
	case s.phase == applied && s.stale, s.owesApply(c) && s.retry.isDue(c.now):
		return applyWanted
	case s.stale && (s.lastGood == olderGood || s.lastGood == wantedGood && !s.isLoaded()):
		return applyLastGood
	case s.stale:
		return recheck
	case c.drift && !s.suspended:
		return repair
	default:
		return idle
	}
}

// owesApply holds back only new inputs. What has rolled out before follows the cluster, whatever else is down.
func (s workerState) owesApply(c circumstances) bool {
	return s.phase == toApply && !s.rolledBack && (!c.blocked || s.lastGood == wantedGood) && (!s.suspended || s.stale)
}

// retryAt returns when time alone would change what [workerState.next] returns, or zero.
func (s workerState) retryAt(c circumstances) time.Time {
	if s.phase == toLoad || s.owesApply(c) {
		return s.retry.next
	}
	return time.Time{}
}
