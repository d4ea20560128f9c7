package operator

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/feature/advice"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// recordLabel is on a release's record, with the release's name. It is part of the stored format.
const recordLabel = "topoform.io/record"

// task is what the leader asks of a worker.
type task struct {
	// generation changes when the spec or its files do. It is 0, and the spec empty, until the release file has loaded.
	generation  int
	spec        release.Spec
	fingerprint fingerprint
	loader      loader
	// request is the last reconcile request.
	request string
	cluster clusterView
	// lastHealthy is the release's last healthy revision.
	lastHealthy rollout
	// blockedBy names a dependency that is not ready.
	blockedBy string
}

// report is what a worker tells the leader. The same goroutine applies and then reads health, so the health is never
// from before the apply.
type report struct {
	generation int
	// applied is set once this generation's inputs have been applied, for the view in cluster.
	applied bool
	cluster clusterView
	// upgrading is set from when a new revision is written until its apply has succeeded.
	upgrading bool
	rollout   rollout
	version   string
	// needsTopology is set if the release is rendered for the cluster's detected topology.
	needsTopology bool
	suspended     bool
	// suspendedVersion confirms a suspension for [AwaitSuspension]. It is the resourceVersion of the suspended record.
	suspendedVersion string
	// fromRecord is set for a release that has no inputs, once its record has been read.
	fromRecord bool
	// err says why the inputs are not applied, or else why a repair has failed. unloadable is set if they did not load.
	err         error
	unloadable  bool
	lastSuccess time.Time

	// checked is set if unhealthy is up to date.
	checked     bool
	unhealthy   []apply.Health
	memberships []apply.Membership
	contested   int
	// related is nil until the release's objects are known.
	related []relatedObject
}

func (r *report) isHealthy() bool {
	return r.applied && r.err == nil && r.checked && len(r.unhealthy) == 0
}

// worker keeps one release applied. Each worker has its own goroutine and back-off, so that one release cannot stall
// another. The leader writes to inbox and reads latest. All other fields belong to the worker's goroutine.
type worker struct {
	*shared

	log    *slog.Logger
	key    releaseKey
	runner *release.Runner
	inbox  mailbox[task]
	latest atomic.Pointer[report]

	state  workerState
	task   task
	report report
	// desired is the newest inputs that loaded, and lastGood is the inputs that were last applied in full.
	desired, lastGood *loadedRelease
	loads             loadState
	probe             probe
	// rollbackErr is the error to report while state.rolledBack is set.
	rollbackErr error
	// reportedFailures has the kinds of failure that got an Event since the inputs last changed or were applied.
	reportedFailures map[failureKind]bool
	// applyAt is when to apply again if nothing else triggers an apply.
	applyAt time.Time
	// releaseSlot lets another worker start, as soon as this worker's apply only waits for health.
	releaseSlot func()

	objects      *objectTracker
	repairs      repairState
	driftBackoff driftBackoff
	health       healthTracker
	// recordChanged fires when the release is suspended, resumed or deleted. waiting fires when the apply or repair in
	// flight starts to wait, and so can be interrupted safely.
	recordChanged, waiting signal
	// suspendedVersions receives the resourceVersion of the record while it is suspended, and "" once it is resumed.
	suspendedVersions mailbox[string]
}

func newWorker(shared *shared, key releaseKey) *worker {
	namespace, name := key.split()
	w := &worker{
		shared: shared, key: key, log: shared.options.Log.With("release", key), inbox: newMailbox[task](),
		state: workerState{stale: true}, loads: newLoadState(), reportedFailures: map[failureKind]bool{},
		objects: newObjectTracker(shared.watches, namespace, name), driftBackoff: driftBackoff{},
		health:        healthTracker{unhealthy: map[manifest.ID]apply.Health{}},
		recordChanged: newSignal(), waiting: newSignal(), suspendedVersions: newMailbox[string](),
	}
	w.runner = shared.runner(w.onProgress)
	w.repairs.Repairer = w.runner.Repairer(namespace, name)
	w.latest.Store(&report{})
	return w
}

// run is the worker's loop. When stop ends, it finishes the write in flight and returns. abort cancels that write too.
func (w *worker) run(stop, abort context.Context) {
	defer w.saveRepairs(abort)
	w.watchRecord(stop)
	select {
	case <-stop.Done():
	case first := <-w.inbox:
		w.acceptTask(first)
	}
	for stop.Err() == nil {
		due := w.reconcile(stop, abort)
		select {
		case <-stop.Done():
		case next := <-w.inbox:
			w.acceptTask(next)
		case result := <-w.loads.done:
			w.handleLoadResult(stop, result)
		case <-w.loads.edited:
			w.transition(inputsChanged)
		case <-w.recordChanged:
			w.transition(clusterChanged)
		case version := <-w.suspendedVersions:
			// No repair is in flight here, and any later one reads the record first.
			w.report.suspendedVersion = version
		case <-w.objects.changed:
		case <-timerAt(due):
		}
	}
}

func (w *worker) transition(e event) {
	w.state = w.state.after(e, time.Now())
	if e == inputsChanged {
		clear(w.reportedFailures)
	}
}

func (w *worker) acceptTask(next task) {
	if next.request != w.task.request {
		w.loads.fetched = nil
		w.transition(reconcileRequested)
	}
	if next.generation != w.task.generation {
		w.transition(inputsChanged)
	}
	if !next.cluster.rendersSameAs(w.task.cluster, w.report.needsTopology) {
		w.transition(clusterChanged)
	}
	w.task = next
}

// reconcile takes one action and reports the result. It returns when to run again if no event arrives.
func (w *worker) reconcile(stop, abort context.Context) (due time.Time) {
	now := time.Now()
	w.objects.processEvents()
	w.checkApplyTimer(now)
	drift := w.pendingDrift(now)
	hasNewInputs := w.desired != nil && w.task.lastHealthy.Inputs != w.desired.digest
	current := situation{now: now, hasDrift: len(drift.due()) > 0, blocked: hasNewInputs && w.task.blockedBy != ""}

	next := w.state.nextAction(current)
	if next == load || next == applyDesired || next == applyLastGood {
		w.releaseSlot = w.acquireSlot(stop)
		defer w.releaseSlot()
	}
	if stop.Err() != nil {
		return now
	}
	w.perform(stop, abort, next, drift)
	if isDue(w.repairs.saveAt, now) {
		w.saveRepairs(abort)
	}
	if next != load { // After a load, report only once it is known whether the new inputs can be applied.
		w.health.refresh(stop, w)
		w.publishReport()
	}
	if next != idle {
		return now
	}
	return earliest(w.state.retryAt(current), w.applyAt, w.repairs.due(), w.driftBackoff.nextExpiry(now), w.health.due(w.objects))
}

// checkApplyTimer makes an apply due when applyAt has come. A change to etcd's StatefulSet brings that time forward.
func (w *worker) checkApplyTimer(now time.Time) {
	if w.objects.etcdChanged {
		w.objects.etcdChanged = false
		w.applyAt = earliest(w.applyAt, now.Add(time.Second))
	}
	if isDue(w.applyAt, now) {
		w.applyAt = time.Time{}
		w.transition(applyDue)
	}
}

func (w *worker) perform(stop, abort context.Context, next action, drift driftSet) {
	switch next {
	case load:
		w.load(stop)
	case applyDesired:
		w.applyDesired(stop, abort, drift)
	case applyLastGood:
		w.applyLastGood(stop, abort, drift)
	case recheck:
		w.recheck(stop)
	case repair:
		w.repair(stop, abort, drift)
	case idle:
	}
}

// failureKind groups the failures that share one Event. Messages cannot be compared for that, because each retry may
// fail on a different object first.
type failureKind struct {
	action     action
	apiError   apierr.Kind
	rolledBack bool
}

// reportFailure counts and logs a failure, and returns it with advice added. Retries record no further Events.
func (w *worker) reportFailure(ctx context.Context, during action, err, previous error) error {
	kind := failureKind{during, apierr.Classify(err), errors.Is(err, release.ErrRolledBack)}
	err = advice.Keys.Advised(err)
	w.monitor.errors.WithLabelValues(w.key.split()).Inc()
	message := "release " + string(w.key) + ": " + err.Error()
	hasFallback := w.state.lastGood == lastGoodIsOlder || w.state.lastGood == lastGoodIsDesired && during == load
	if hasFallback && during != repair {
		message = "keeping the last good inputs of " + message
	}
	switch {
	case ctx.Err() != nil:
	case !w.reportedFailures[kind]:
		w.reportedFailures[kind] = true
		w.events.warning(ctx, "ReleaseFailed", message)
	case isNewError(err, previous):
		w.log.Warn(message)
	}
	return err
}

// publishReport stores a new report and wakes the leader, unless nothing has changed.
func (w *worker) publishReport() {
	report := w.report
	if report.err == nil {
		report.err = w.repairs.err
	}
	report.suspended = w.state.suspended
	report.related = w.objects.related
	report.contested = w.driftBackoff.contestedCount()
	report.checked, report.unhealthy = w.health.current(w.objects)
	report.memberships = w.health.memberships
	if !reflect.DeepEqual(&report, w.latest.Load()) {
		w.latest.Store(&report)
		w.reported.notify()
	}
}

// watchRecord fires recordChanged when a user suspends, resumes or deletes the release. Other changes to the record
// are the worker's own writes, or a user's while the release is suspended, and call for no apply.
func (w *worker) watchRecord(ctx context.Context) {
	namespace, name := w.key.split()
	var existed, wasSuspended bool
	w.watches.subscribe(ctx, topic{secretsResource(), namespace, recordLabel}, name, func(seen map[string]*metadata, complete bool) {
		record, hasEvent := seen[release.RecordName(name)]
		if !hasEvent && !complete {
			return
		}
		if isSuspended(record) != wasSuspended || existed && record == nil {
			w.recordChanged.notify()
		}
		if isSuspended(record) {
			w.suspendedVersions.put(record.ResourceVersion)
		} else if wasSuspended {
			w.suspendedVersions.put("")
		}
		existed, wasSuspended = record != nil, isSuspended(record)
	})
}
