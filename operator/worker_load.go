package operator

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
)

// loadPatience is how long a load may hold up repairs. A slower one, as from a registry that hangs, goes on beside them.
const loadPatience = time.Second

var errFilesChanged = errors.New("its files changed while they were being read")

// loads is a worker's reading of its chart and values.
type loads struct {
	// done is that of the load in flight, and cancel ends it.
	done   chan loaded
	cancel context.CancelFunc
	// fetched is what was last loaded, if its chart is remote. It is kept for as long as the spec asks for the same,
	// so that a registry may be down, and a range of versions does not move with each edit of the values.
	fetched *release.Prepared
	// edited fires for an input that the source does not follow: a file:// dependency, or an object of valuesFrom.
	edited       signal
	stopWatching context.CancelFunc
}

func newLoads() loads {
	return loads{cancel: func() {}, edited: newSignal(), stopWatching: func() {}}
}

// target is a release's inputs, loaded.
type target struct {
	*release.Prepared

	values []valuesObject
	// digest identifies them as far as that can be: a post-renderer's cannot.
	digest string
}

func newTarget(prepared *release.Prepared, values []valuesObject) *target {
	digest := cmp.Or(prepared.Digest(), prepared.Chart.Digest()+prepared.Values.Digest())
	for _, object := range values {
		digest += "+" + object.version
	}
	return &target{prepared, values, digest}
}

type loaded struct {
	prepared *release.Prepared
	values   []valuesObject
	// remote is set for a chart that was fetched.
	remote bool
	// paths are the files that the chart was read from, where those may be edited.
	paths []string
	err   error
}

func (w *worker) load(stop context.Context) {
	w.handle(loadStarted)
	w.loads.cancel()
	ctx, cancel := context.WithTimeout(stop, w.task.spec.Deadline())
	done, task, fetched := make(chan loaded, 1), w.task, w.loads.fetched
	w.loads.done, w.loads.cancel = done, cancel
	go func() {
		defer cancel()
		var result loaded
		err := parallel.Catch(func() (err error) {
			if result, err = task.loader.load(ctx, task, fetched); err == nil {
				result.values, err = readValuesObjects(ctx, w.client, task.spec)
			}
			return err
		})
		result.err = err
		done <- result
	}()
	select {
	case result := <-done:
		w.takeLoaded(stop, result)
	case <-time.After(loadPatience):
	}
}

func (w *worker) takeLoaded(stop context.Context, result loaded) {
	if w.state.phase != loading {
		return // The inputs have changed again.
	}
	w.report.generation, w.report.applied, w.report.fromRecord = w.task.generation, false, false
	w.report.unloadable = result.err != nil
	if result.err != nil {
		w.handle(loadFailed)
		w.report.err = w.failed(stop, load, result.err, w.report.err)
		return
	}

	next := newTarget(result.prepared, result.values)
	w.loads.fetched = nil
	if result.remote {
		w.loads.fetched = next.Prepared
	}
	w.watchInputs(stop, result)
	if w.good != nil && len(w.good.values) > 0 && !slices.Equal(w.good.values, next.values) {
		w.good = nil
		w.handle(lastGoodLost)
	}
	// A mounted ConfigMap renews all of its files when one changes.
	if w.wanted != nil && next.digest == w.wanted.digest && reflect.DeepEqual(next.Spec, w.wanted.Spec) {
		w.handle(loadedSame)
	} else {
		w.wanted = next
		w.handle(loadedNew)
	}
	w.report.needsShape, w.report.err = needsShape(next.Prepared), nil
	if w.state.rolledBack {
		w.report.err = w.rollback
	}
}

// watchInputs follows what only a load can name, in place of what the last one did.
func (w *worker) watchInputs(ctx context.Context, result loaded) {
	w.loads.stopWatching()
	ctx, w.loads.stopWatching = context.WithCancel(ctx)
	edited := w.loads.edited
	for _, object := range result.values {
		go object.watch(ctx, w.client, result.prepared.Spec.Namespace, edited)
	}
	if paths := result.paths; len(paths) > 0 {
		read := func() stamp { return stampPaths(paths) }
		go pollFiles(ctx, read(), read, func(a, b stamp) bool { return a == b }, func(stamp) { edited.notify() })
	}
}
