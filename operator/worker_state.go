package operator

import "time"

// workerState is the state machine of a worker. Its methods are pure: after returns the state that an event leads to,
// and nextAction says what the worker should do in a state.
//
// A release's inputs are its spec, its chart and its values. To load them is to fetch the chart, and read the values
// files and the valuesFrom objects. The "desired" inputs are the newest that have loaded. While even newer ones are in
// toLoad or loading, the desired inputs are still the previous ones.
type workerState struct {
	phase phase
	// lastGood says which inputs were last applied in full. While newer inputs fail or wait, the last good ones are
	// still applied when the cluster changes.
	lastGood lastGood
	// stale is set when an apply may have work to do, for example because the cluster's topology has changed.
	stale bool
	// suspended is what the record said when it was last read. It stops repairs, but a stale release still starts an
	// apply. That apply reads the record again, and writes nothing if the release is still suspended.
	suspended bool
	// rolledBack is set once an atomic upgrade to the desired inputs has been rolled back. It is not retried until
	// new inputs load or a user requests a reconcile.
	rolledBack bool
	// retry delays the next load, or the next apply of the desired inputs, after a failure.
	retry backoff
}

// phase is how far the source's newest inputs have come.
type phase int

const (
	// noInputs is for a release that is known only from the stored state, because the release file does not load.
	noInputs phase = iota
	toLoad
	// loading lasts until the load has a result. A slow load runs in the background, beside repairs and applies of the
	// last good inputs.
	loading
	toApply
	applied
)

type lastGood int

const (
	noLastGood lastGood = iota
	// lastGoodIsOlder means that the desired inputs have yet to be applied in full, and earlier ones were.
	lastGoodIsOlder
	lastGoodIsDesired
)

type event int

const (
	inputsChanged event = iota
	// reconcileRequested means that a user asked for an apply, regardless of back-offs and rollbacks.
	reconcileRequested
	// clusterChanged means that the cluster's topology or served APIs have changed, or that a user has suspended,
	// resumed or deleted the release.
	clusterChanged
	// applyDue is for the periodic resync, a certificate to renew, a step of an etcd resize, or drift that only an
	// apply can repair.
	applyDue

	loadStarted
	// loadedNew and loadedSame compare with the previous successful load, whether or not that was ever applied.
	loadedNew
	loadedSame
	loadFailed

	// applyStarted is sent for every apply, and for a recheck.
	applyStarted
	// The events for success and failure are sent only for the desired inputs. A failed apply of the last good inputs
	// is retried by applyDue.
	applySucceeded
	// applyInterrupted means that the apply was only waiting, and was cancelled for other work or for an exit.
	applyInterrupted
	// applyFailedTransiently is a failure that a retry may cure, and applyFailed is any other.
	applyFailedTransiently
	applyFailed
	applyRolledBack
	// lastGoodLost means that the last good inputs must not be applied again. Either an upgrade was left unfinished,
	// and rolling it back is the user's decision, or their valuesFrom objects have changed.
	lastGoodLost

	// suspended and resumed report what was just read from the record. They trigger no apply.
	suspended
	resumed
)

// after returns the state that an event leads to.
func (s workerState) after(e event, now time.Time) workerState {
	switch e {
	case inputsChanged:
		s.phase = toLoad
		s.retry = backoff{}
	case reconcileRequested:
		s.stale = true
		s.rolledBack = false
		s.retry = backoff{}
	case clusterChanged:
		s.stale = true
		s.retry = backoff{}
	case applyDue, applyInterrupted:
		s.stale = true

	case loadStarted:
		s.phase = loading
	case loadedNew:
		s = s.afterLoad()
		s.rolledBack = false
		if s.lastGood == lastGoodIsDesired {
			s.lastGood = lastGoodIsOlder
		}
	case loadedSame:
		s = s.afterLoad()
	case loadFailed:
		s.phase = toLoad
		s.retry = s.retry.afterFailure(now, maxRetryDelay)

	case applyStarted:
		s.stale = false
	case applySucceeded:
		s.lastGood = lastGoodIsDesired
		s.retry = backoff{}
		if s.isLoaded() { // Otherwise inputsChanged came during the apply.
			s.phase = applied
		}
	case applyFailedTransiently:
		s = s.afterFailedApply(now, maxTransientRetryDelay)
	case applyFailed:
		s = s.afterFailedApply(now, maxRetryDelay)
	case applyRolledBack:
		s = s.afterFailedApply(now, maxRetryDelay)
		s.rolledBack = true
	case lastGoodLost:
		s.lastGood = noLastGood

	case suspended, resumed:
		s.suspended = e == suspended
	}
	return s
}

func (s workerState) afterLoad() workerState {
	s.phase = toApply
	s.stale = true
	s.retry = backoff{} // Failed loads must not lengthen the back-off of the apply.
	return s
}

func (s workerState) afterFailedApply(now time.Time, limit time.Duration) workerState {
	// The change that triggered this apply may affect the last good inputs too.
	s.stale = s.stale || s.lastGood == lastGoodIsOlder
	if s.isLoaded() {
		s.phase = toApply
		s.retry = s.retry.afterFailure(now, limit)
	}
	return s
}

func (s workerState) isLoaded() bool { return s.phase == toApply || s.phase == applied }

type action int

const (
	idle action = iota
	load
	applyDesired
	applyLastGood
	// recheck replaces an apply when no inputs can be applied now: there are none, or the desired ones must wait and
	// there are no last good ones. It reads the record, and schedules a repair of the objects that need periodic work,
	// such as etcd's StatefulSet.
	recheck
	repair
)

// situation is what nextAction needs to know besides the state.
type situation struct {
	now time.Time
	// blocked is set while the desired inputs wait for a release under their needs that is not ready.
	blocked  bool
	hasDrift bool
}

// nextAction returns what to do now. An apply comes before a repair, because new inputs may contain the same edit that
// looks like drift.
func (s workerState) nextAction(in situation) action {
	switch {
	case s.phase == toLoad && s.retry.isDue(in.now):
		return load
	case s.phase == applied && s.stale, s.hasPendingApply(in) && s.retry.isDue(in.now):
		return applyDesired
	case s.stale && (s.lastGood == lastGoodIsOlder || s.lastGood == lastGoodIsDesired && !s.isLoaded()):
		return applyLastGood
	case s.stale:
		return recheck
	case in.hasDrift && !s.suspended:
		return repair
	default:
		return idle
	}
}

// hasPendingApply reports whether the desired inputs should be applied once the back-off allows. A dependency blocks
// only new inputs: those that were applied before follow the cluster even while a dependency is down.
func (s workerState) hasPendingApply(in situation) bool {
	isBlocked := in.blocked && s.lastGood != lastGoodIsDesired
	// A resume arrives as clusterChanged, which sets stale. The apply then finds that the release is no longer
	// suspended.
	staysSuspended := s.suspended && !s.stale
	return s.phase == toApply && !s.rolledBack && !isBlocked && !staysSuspended
}

// retryAt returns when the back-off of a pending load or apply ends, or the zero time.
func (s workerState) retryAt(in situation) time.Time {
	if s.phase == toLoad || s.hasPendingApply(in) {
		return s.retry.next
	}
	return time.Time{}
}
