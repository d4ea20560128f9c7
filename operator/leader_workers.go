package operator

import (
	"context"
	"reflect"

	"github.com/topoform/topoform/release"
)

// workerHandle is how the leader controls a worker. Of the worker itself it uses only inbox and latest.
type workerHandle struct {
	*worker

	assigned task
	stop     context.CancelFunc
}

// assignTasks gives each release a worker with an up-to-date task, and stops the workers of releases that have left the
// file.
func (l *leader) assignTasks(stop, abort context.Context) {
	specs := l.desiredSpecs()
	for key, h := range l.workers {
		if _, wanted := specs[key]; !wanted {
			h.stop()
			delete(l.workers, key)
			l.monitor.forget(key)
		}
	}
	tasks := map[releaseKey]task{}
	view := l.viewForRendering()
	for key, spec := range specs {
		if l.workers[key] == nil {
			l.startWorker(stop, abort, key)
		}
		next := l.workers[key].assigned
		if spec != nil {
			next = next.withInputs(*spec, l.active)
		}
		next.cluster = view
		next.lastHealthy = l.state.Releases[key]
		tasks[key] = next
	}
	for key, lastHealthy := range l.state.Releases {
		lastHealthy.Orphaned = l.workers[key] == nil
		l.state.Releases[key] = lastHealthy
	}
	for key, next := range tasks {
		next.blockedBy = l.blockingDependency(next.spec, tasks)
		l.workers[key].send(next)
	}
}

// withInputs returns the task for this spec from these inputs. Its generation goes up if anything differs.
func (t task) withInputs(spec release.Spec, in inputs) task {
	files := in.fingerprints[keyOf(spec)]
	if t.fingerprint == files && t.loader == in.loader && t.request == in.request && reflect.DeepEqual(t.spec, spec) {
		return t
	}
	t.generation++
	t.spec = spec
	t.fingerprint = files
	t.loader = in.loader
	t.request = in.request
	return t
}

// desiredSpecs returns the releases of the active release file. If there is none, it returns the releases that the last
// leader ran, with nil specs, so that they are still repaired.
func (l *leader) desiredSpecs() map[releaseKey]*release.Spec {
	specs := map[releaseKey]*release.Spec{}
	if file := l.active.file; file != nil {
		for i, spec := range file.Releases {
			specs[keyOf(spec)] = &file.Releases[i]
		}
		return specs
	}
	for key, lastHealthy := range l.state.Releases {
		if !lastHealthy.Orphaned {
			specs[key] = nil
		}
	}
	return specs
}

// blockingDependency returns the name of a dependency that is not ready with its own latest inputs, or "". A suspended
// dependency blocks nothing.
func (l *leader) blockingDependency(spec release.Spec, tasks map[releaseKey]task) string {
	if len(spec.Needs) == 0 {
		return ""
	}
	for _, dependency := range spec.Needed(l.active.file.Releases) {
		report := l.workers[keyOf(dependency)].latest.Load()
		ready := report.isHealthy() || report.applied && report.err == nil && !dependency.Waits()
		if !report.suspended && (!ready || report.generation != tasks[keyOf(dependency)].generation) {
			return dependency.Name
		}
	}
	return ""
}

// send wakes the worker only if its task has changed. The generation covers the spec and the other inputs.
func (h *workerHandle) send(next task) {
	last := h.assigned
	isSame := last.generation == next.generation && last.lastHealthy == next.lastHealthy && last.blockedBy == next.blockedBy &&
		reflect.DeepEqual(last.cluster, next.cluster)
	if !isSame {
		h.assigned = next
		h.inbox.put(next)
	}
}

func (l *leader) startWorker(ctx, abort context.Context, key releaseKey) {
	ctx, stop := context.WithCancel(ctx)
	h := &workerHandle{worker: newWorker(l.shared, key), stop: stop}
	l.workers[key] = h
	l.monitor.addRelease(key)
	if _, known := l.state.Releases[key]; !known {
		l.state.Releases[key] = rollout{}
	}
	l.running.Go(func() { h.run(ctx, abort) })
}
