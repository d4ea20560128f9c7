package operator

import (
	"context"
	"reflect"
	"slices"

	"github.com/topoform/topoform/release"
)

// assignment is the leader's side of a worker.
type assignment struct {
	*worker

	given   task
	dismiss context.CancelFunc
}

// assign gives each release of the file a worker with an up-to-date task, and dismisses the others.
func (l *leader) assign(stop, abort context.Context) {
	for key, a := range l.workers {
		if !slices.ContainsFunc(l.file.Releases, a.given.spec.Is) {
			a.dismiss()
			delete(l.workers, key)
			l.monitor.forget(key)
		}
	}
	seen := l.seen
	if seen.hasShape() {
		seen.facts = l.state.Shape.on(seen.facts)
	}
	tasks := map[key]task{}
	for _, spec := range l.file.Releases {
		key := keyOf(spec)
		if l.workers[key] == nil {
			l.hire(stop, abort, spec)
		}
		next := l.workers[key].given
		if l.inputs.err == nil && (next.stamp != l.inputs.stamps[key] || !reflect.DeepEqual(next.spec, spec)) {
			next.generation, next.spec, next.stamp = next.generation+1, spec, l.inputs.stamps[key]
		}
		next.cluster, next.rolledOut = seen, l.state.Releases[key]
		tasks[key] = next
	}
	for key, next := range tasks {
		next.blockedBy = ""
		for _, needed := range next.spec.Needed(l.file.Releases) {
			report := l.workers[keyOf(needed)].latest.Load()
			ready := report.healthy() || report.applied && report.err == nil && !needed.Waits()
			if !report.suspended && (!ready || report.generation != tasks[keyOf(needed)].generation) {
				next.blockedBy = needed.Name
			}
		}
		l.workers[key].give(next)
	}
}

// give wakes the worker only for news. Each look at the cluster makes a new observation, mostly a like one.
func (a *assignment) give(next task) {
	if !reflect.DeepEqual(a.given, next) {
		a.given = next
		a.inbox.put(next)
	}
}

func (l *leader) hire(stop, abort context.Context, spec release.Spec) {
	stop, dismiss := context.WithCancel(stop)
	a := &assignment{worker: newWorker(l.shared, spec), dismiss: dismiss}
	l.workers[a.key] = a
	if _, known := l.state.Releases[a.key]; !known {
		l.state.Releases[a.key] = rollout{}
	}
	l.running.Go(func() { a.run(stop, abort) })
}
