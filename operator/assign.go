package operator

import (
	"context"
	"reflect"

	"github.com/topoform/topoform/release"
)

// assignment is the leader's side of a worker.
type assignment struct {
	*worker

	given task
	stop  context.CancelFunc
}

// assign gives each release a worker with an up-to-date task, and stops the others.
func (l *leader) assign(stop, abort context.Context) {
	specs := l.specs()
	for key, a := range l.workers {
		if _, wanted := specs[key]; !wanted {
			a.stop()
			delete(l.workers, key)
			l.monitor.forget(key)
		}
	}
	tasks, in, seen := map[key]task{}, l.inForce, l.shaped()
	for key, spec := range specs {
		if l.workers[key] == nil {
			l.startWorker(stop, abort, key)
		}
		next := l.workers[key].given
		if spec != nil && (next.stamp != in.stamps[key] || next.loader != in.loader || next.request != in.request || !reflect.DeepEqual(&next.spec, spec)) {
			next.generation, next.spec, next.stamp, next.loader, next.request = next.generation+1, *spec, in.stamps[key], in.loader, in.request
		}
		next.cluster, next.rolledOut = seen, l.state.Releases[key]
		tasks[key] = next
	}
	for key, rolledOut := range l.state.Releases {
		rolledOut.Orphaned = l.workers[key] == nil
		l.state.Releases[key] = rolledOut
	}
	for key, next := range tasks {
		next.blockedBy = l.blocker(next.spec, tasks)
		l.workers[key].give(next)
	}
}

// specs returns the releases of the file in force. Without one, it lists those that the last leader ran, with no spec.
func (l *leader) specs() map[key]*release.Spec {
	specs := map[key]*release.Spec{}
	if file := l.inForce.file; file != nil {
		for i, spec := range file.Releases {
			specs[keyOf(spec)] = &file.Releases[i]
		}
		return specs
	}
	for key, rolledOut := range l.state.Releases {
		if !rolledOut.Orphaned {
			specs[key] = nil
		}
	}
	return specs
}

// blocker names a release that this one needs and that is not ready for its own latest task, or returns "".
func (l *leader) blocker(spec release.Spec, tasks map[key]task) string {
	if len(spec.Needs) == 0 {
		return ""
	}
	for _, needed := range spec.Needed(l.inForce.file.Releases) {
		report := l.workers[keyOf(needed)].latest.Load()
		ready := report.healthy() || report.applied && report.err == nil && !needed.Waits()
		if !report.suspended && (!ready || report.generation != tasks[keyOf(needed)].generation) {
			return needed.Name
		}
	}
	return ""
}

// give wakes the worker only for news. Each look at the cluster makes a new observation, mostly a like one.
func (a *assignment) give(next task) {
	if !reflect.DeepEqual(a.given, next) {
		a.given = next
		a.inbox.put(next)
	}
}

func (l *leader) startWorker(ctx, abort context.Context, key key) {
	ctx, stop := context.WithCancel(ctx)
	a := &assignment{worker: newWorker(l.shared, key), stop: stop}
	l.workers[key] = a
	if _, known := l.state.Releases[key]; !known {
		l.state.Releases[key] = rollout{}
	}
	l.running.Go(func() { a.run(ctx, abort) })
}
