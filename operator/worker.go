package operator

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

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
	generation int
	spec       release.Spec
	stamp      stamp
	loader     loader
	// request is the last request for a reconcile.
	request string
	cluster observation
	// rolledOut is the release's last healthy revision.
	rolledOut rollout
	// blockedBy names a release that this one needs and that is not ready.
	blockedBy string
}

// report is a worker's view of its release. One goroutine applies and then reads health, so the health
// is never older than the apply.
type report struct {
	generation int
	// applied is set once this generation's inputs are on the cluster as it was seen then.
	applied bool
	cluster observation
	// upgrading is set from when a new revision is written until its apply has ended well.
	upgrading bool
	rollout   rollout
	version   string
	// needsShape is set for a release that is rendered from the cluster's own topology.
	needsShape bool
	suspended  bool
	// fromRecord is set for a release that has no inputs, once its record has been read.
	fromRecord bool
	// err is why the inputs are not applied, or else why a repair has failed. unloadable is set if they did not load.
	err         error
	unloadable  bool
	lastSuccess time.Time

	// checked is set where unhealthy is up to date.
	checked     bool
	unhealthy   []apply.Health
	memberships []apply.Membership
	contested   int
	// related is nil until the release's objects are known.
	related []relatedObject
}

func (r *report) healthy() bool {
	return r.applied && r.err == nil && r.checked && len(r.unhealthy) == 0
}

// worker keeps one release applied. Each has its own goroutine, watches and back-off, so that none stalls another.
type worker struct {
	*shared

	log    *slog.Logger
	key    key
	runner *release.Runner
	inbox  mailbox[task]
	latest atomic.Pointer[report]

	state  workerState
	task   task
	report report
	// wanted is what the files say, and good what was last applied in full.
	wanted, good *target
	loads        loads
	probe        probe
	// rollback is how wanted has failed as an atomic upgrade.
	rollback error
	// announced holds the kinds of failure that have had their Event, since the inputs changed or last worked.
	announced map[failureKind]bool
	// applyAt is when an apply is next due with no news.
	applyAt time.Time
	// endTurn lets another worker go, once this one only waits.
	endTurn func()

	objects   *objects
	repairs   repairs
	contested contested
	health    health
	// outdated fires when something that an apply reads has changed, and waiting when an apply only waits.
	outdated, waiting signal
}

func newWorker(shared *shared, key key) *worker {
	namespace, name := key.split()
	w := &worker{
		shared: shared, key: key, log: shared.options.Log.With("release", key), inbox: newMailbox[task](),
		state: workerState{stale: true}, loads: newLoads(), announced: map[failureKind]bool{},
		objects: newObjects(shared.watches, namespace, name), contested: contested{},
		health:   health{unhealthy: map[manifest.ID]apply.Health{}},
		outdated: newSignal(), waiting: newSignal(),
	}
	w.runner = shared.runner(w.progress)
	w.repairs.Repairer = w.runner.Repairer(namespace, name)
	w.latest.Store(&report{})
	return w
}

// run returns when stop ends, once the write in flight has. abort ends that too.
func (w *worker) run(stop, abort context.Context) {
	defer w.saveRepairs(abort)
	w.watchRecord(stop)
	select {
	case <-stop.Done():
	case first := <-w.inbox:
		w.accept(first)
	}
	for stop.Err() == nil {
		due := w.reconcile(stop, abort)
		select {
		case <-stop.Done():
		case next := <-w.inbox:
			w.accept(next)
		case result := <-w.loads.done:
			w.takeLoaded(stop, result)
		case <-w.loads.edited:
			w.handle(inputsChanged)
		case <-w.outdated:
			w.handle(clusterChanged)
		case <-w.objects.changed:
		case <-at(due):
		}
	}
}

func (w *worker) handle(e event) {
	w.state = w.state.after(e, time.Now())
	if e == inputsChanged {
		clear(w.announced)
	}
}

func (w *worker) accept(next task) {
	if next.request != w.task.request {
		w.loads.fetched = nil
		w.handle(reconcileRequested)
	}
	if next.generation != w.task.generation {
		w.handle(inputsChanged)
	}
	if !next.cluster.rendersLike(w.task.cluster, w.report.needsShape) {
		w.handle(clusterChanged)
	}
	w.task = next
}

// reconcile takes one action and reports on it. It returns when the next is due, if nothing else happens.
func (w *worker) reconcile(stop, abort context.Context) (due time.Time) {
	now := time.Now()
	w.objects.judge()
	if w.objects.membersChanged {
		w.objects.membersChanged, w.applyAt = false, earliest(w.applyAt, now.Add(time.Second))
	}
	if isDue(w.applyAt, now) {
		w.applyAt = time.Time{}
		w.handle(applyDue)
	}
	drift := w.drift(now)
	c := circumstances{now: now, drift: len(drift.due()) > 0}
	c.blocked = w.task.blockedBy != "" && w.wanted != nil && w.task.rolledOut.Inputs != w.wanted.digest

	next := w.state.next(c)
	if next == load || next == applyWanted || next == applyLastGood {
		w.endTurn = w.takeTurn(stop)
		defer w.endTurn()
	}
	if stop.Err() != nil {
		return now
	}
	switch next {
	case load:
		w.load(stop)
	case applyWanted:
		w.applyWanted(stop, abort, drift)
	case applyLastGood:
		w.applyLastGood(stop, abort, drift)
	case recheck:
		w.recheck(stop)
	case repair:
		w.repair(stop, abort, drift)
	case idle:
	}
	if isDue(w.repairs.saveAt, now) {
		w.saveRepairs(abort)
	}
	if next != load { // Inputs that have just loaded are not reported before it is known whether they apply.
		w.health.check(stop, w)
		w.publish()
	}
	if next != idle {
		return now
	}
	return earliest(w.state.retryAt(c), w.applyAt, w.repairs.due(), w.contested.next(now), w.health.due(w.objects))
}

// failureKind tells failures apart whose messages do not: a retry may meet another object first.
type failureKind struct {
	action     action
	answer     apierr.Kind
	rolledBack bool
}

// failed counts a failure, and returns it with advice. Each kind of failure gets one Event, and not one for each retry.
func (w *worker) failed(ctx context.Context, during action, err, before error) error {
	kind := failureKind{during, apierr.Classify(err), errors.Is(err, release.ErrRolledBack)}
	err = advice.Keys.Advised(err)
	w.monitor.errors.WithLabelValues(w.key.split()).Inc()
	message := "release " + string(w.key) + ": " + err.Error()
	if during != repair && (w.state.lastGood == olderGood || w.state.lastGood == wantedGood && during == load) {
		message = "keeping the last good inputs of " + message
	}
	switch {
	case ctx.Err() != nil:
	case !w.announced[kind]:
		w.announced[kind] = true
		w.announce.warning(ctx, "ReleaseFailed", message)
	case before == nil || before.Error() != err.Error():
		w.log.Warn(message)
	}
	return err
}

// publish wakes the leader only for news.
func (w *worker) publish() {
	report := w.report
	if report.err == nil {
		report.err = w.repairs.err
	}
	report.suspended, report.related, report.contested = w.state.suspended, w.objects.related, w.contested.count()
	report.checked, report.unhealthy = w.health.current(w.objects)
	report.memberships = w.health.memberships
	if !reflect.DeepEqual(&report, w.latest.Load()) {
		w.latest.Store(&report)
		w.reported.notify()
	}
}

// watchRecord sees what people do to the release, and passes over the writes of each apply.
func (w *worker) watchRecord(ctx context.Context) {
	namespace, name := w.key.split()
	records := topic{corev1.SchemeGroupVersion.WithResource("secrets"), namespace, recordLabel}
	var existed, wasSuspended bool
	w.watches.subscribe(ctx, records, name, func(seen map[string]*metadata, complete bool) {
		record, told := seen[release.RecordName(name)]
		if !told && !complete {
			return
		}
		isSuspended := record != nil && record.Labels[release.SuspendedLabel] == "true"
		if isSuspended != wasSuspended || existed && record == nil {
			w.outdated.notify()
		}
		existed, wasSuspended = record != nil, isSuspended
	})
}
