package operator

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/advice"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

var errFilesChanged = errors.New("its files changed while they were being read")

// task is what the leader asks of a worker.
type task struct {
	// generation changes when the spec or its files do.
	generation int
	spec       release.Spec
	stamp      stamp
	cluster    observation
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
	err        error

	// checked is set where unhealthy is up to date.
	checked     bool
	unhealthy   []apply.Health
	memberships []apply.Membership
	contested   int
	inventory   apply.Inventory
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

	task   task
	report report
	// wanted is what the files say. good is what was last applied in full, and is kept up while wanted is refused.
	wanted, good *release.Prepared
	// fetched is what was last loaded, if its chart is not on disk.
	fetched *release.Prepared
	// read is the generation that wanted was read for.
	read int
	// rolledBack is how wanted has failed as an atomic upgrade. It is not to disturb the release again.
	rolledBack error
	probe      probe
	attempt    attempt
	// stale is set when something other than a drifted object calls for an apply, and dueAt says when something will.
	stale bool
	dueAt time.Time

	objects *objects
	health  health
	fights  fights
	// recordChanged rings when the release is suspended, resumed or deleted, and waiting when an apply only waits.
	recordChanged, waiting bell
}

func newWorker(shared *shared, spec release.Spec) *worker {
	w := &worker{
		shared: shared, key: keyOf(spec), log: shared.options.Log.With("release", keyOf(spec)), inbox: newMailbox[task](),
		objects: newObjects(shared.client, spec.Namespace, spec.Name), fights: fights{},
		health:        health{unhealthy: map[manifest.ID]apply.Health{}},
		recordChanged: newBell(), waiting: newBell(),
	}
	w.runner = shared.runner(w.progress)
	w.latest.Store(&report{})
	return w
}

// run returns when stop ends, once the write in flight has. abort ends that too.
func (w *worker) run(stop, abort context.Context) {
	go w.watchRecord(stop)
	var due time.Time
	for stop.Err() == nil {
		select {
		case <-stop.Done():
			return
		case next := <-w.inbox:
			w.accept(next)
		case <-w.recordChanged:
			w.stale, w.attempt = true, attempt{}
		case <-w.objects.changed:
		case <-at(due):
		}
		if w.task.generation > 0 && stop.Err() == nil {
			due = w.reconcile(stop, abort)
		}
	}
}

func (w *worker) nextDue(now time.Time) time.Time {
	next := earliest(w.fights.next(now), w.dueAt, w.health.due(w.objects))
	if w.report.err != nil && (w.read != w.task.generation || !w.blocked()) {
		next = earliest(next, w.attempt.next)
	}
	return next
}

// accept takes a task. One that may render differently ends the back-off.
func (w *worker) accept(next task) {
	if next.generation != w.task.generation || !next.cluster.rendersLike(w.task.cluster, w.report.needsShape) {
		w.stale, w.attempt = true, attempt{}
	}
	w.task = next
}

// reconcile takes one step and reports on it. It returns when the next is due, if nothing else happens.
func (w *worker) reconcile(stop, abort context.Context) (due time.Time) {
	if w.read != w.task.generation && w.attempt.due() {
		w.prepare(stop)
	}
	w.objects.judge()
	if w.objects.needsALook {
		w.objects.needsALook, w.dueAt = false, earliest(w.dueAt, time.Now().Add(time.Second))
	}
	if !w.dueAt.IsZero() && !time.Now().Before(w.dueAt) {
		w.stale, w.dueAt = true, time.Time{}
	}
	now := time.Now()
	drifted, left := w.fights.sort(w.objects.drifted, now)
	if target := w.choose(len(drifted) > 0); target != nil {
		w.apply(stop, abort, target, drifted, left)
		due = now // It may have taken in a task or drift, which nothing will tell of again.
	}
	w.health.check(stop, w)
	w.publish()
	return earliest(due, w.nextDue(now))
}

// choose returns what to apply now, if anything.
func (w *worker) choose(drift bool) *release.Prepared {
	needed := w.stale || drift && !w.report.suspended
	// New inputs stay owed while they are held back, however often the last good ones are applied meanwhile.
	owed := w.report.err != nil || !w.report.applied && !w.report.suspended
	if w.read == w.task.generation && w.attempt.due() && !w.blocked() && (needed || owed) {
		return w.wanted
	}
	if needed && (w.good != w.wanted || w.read != w.task.generation) {
		return w.good
	}
	return nil
}

// blocked holds back only new inputs. What has rolled out before is repaired whatever else is down.
func (w *worker) blocked() bool {
	return w.rolledBack != nil || w.task.blockedBy != "" && w.wanted != w.good && w.task.rolledOut.Inputs != inputsOf(w.wanted)
}

func (w *worker) prepare(ctx context.Context) {
	prepared, err := w.load(ctx)
	if err == nil && stampOf(w.task.spec) != w.task.stamp {
		err = errFilesChanged
	}
	w.report.generation, w.report.applied = w.task.generation, false
	if err != nil {
		w.fail(ctx, err)
		return
	}
	// A mounted ConfigMap renews all of its files when one changes.
	if w.wanted == nil || inputsOf(prepared) != inputsOf(w.wanted) || !reflect.DeepEqual(prepared.Spec, w.wanted.Spec) {
		w.wanted, w.rolledBack = prepared, nil
	}
	w.read, w.stale, w.report.err = w.task.generation, true, w.rolledBack
	w.report.needsShape = needsShape(prepared)
}

// load keeps a remote chart for as long as the spec asks for the same, so that a registry may be down,
// and a range of versions does not move with each edit of the values.
func (w *worker) load(ctx context.Context) (*release.Prepared, error) {
	spec := w.task.spec
	_, err := os.Stat(spec.Chart)
	local := err == nil && spec.Repo == ""
	if local {
		w.fetched = nil
	} else if w.fetched != nil && w.fetched.Spec.Source() == spec.Source() {
		return release.PrepareWith(spec, w.fetched.Chart)
	}
	ctx, cancel := context.WithTimeout(ctx, spec.Deadline())
	defer cancel()
	prepared, err := release.Prepare(ctx, spec)
	if err == nil && !local {
		w.fetched = prepared
	}
	return prepared, err
}

// fail backs off, and tells of each new error once.
func (w *worker) fail(ctx context.Context, err error) {
	err = advice.Keys.Advised(err)
	w.attempt.failed()
	w.monitor.errors.WithLabelValues(w.key.split()).Inc()
	if ctx.Err() == nil && (w.report.err == nil || w.report.err.Error() != err.Error()) {
		message := "release " + string(w.key) + ": " + err.Error()
		if w.good != nil && (w.good != w.wanted || w.read != w.task.generation) {
			message = "keeping the last good inputs of " + message
		}
		w.announce.warning(ctx, "ReleaseFailed", message)
	}
	w.report.err = err
}

func (w *worker) publish() {
	report := w.report
	report.inventory, report.contested = w.objects.inventory, w.fights.count()
	report.checked, report.unhealthy = w.health.current(w.objects, w.task.spec.Readiness())
	report.memberships = w.health.memberships
	w.latest.Store(&report)
	w.reported.ring()
}

// watchRecord sees what people do to the release, and passes over the writes of each apply.
func (w *worker) watchRecord(ctx context.Context) {
	namespace, name := w.key.split()
	secrets := w.client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace)
	var existed, suspended bool
	follow(ctx, "the record of "+name, secrets, named(release.RecordName(name)), func(seen map[string]*metadata, _ bool) {
		record := seen[release.RecordName(name)]
		nowSuspended := record != nil && record.Labels[release.SuspendedLabel] == "true"
		if nowSuspended != suspended || existed && record == nil {
			w.recordChanged.ring()
		}
		existed, suspended = record != nil, nowSuspended
	})
}
