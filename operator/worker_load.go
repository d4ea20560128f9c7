package operator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
)

// maxBlockingLoad is how long a load may delay repairs. A slower load, as from a registry that hangs, continues in the
// background.
const maxBlockingLoad = time.Second

var errFilesChanged = errors.New("its files changed while they were being read")

// loadState is a worker's state for loading its chart and values.
type loadState struct {
	// done receives the result of the load in flight, and cancel ends that load.
	done   chan loadResult
	cancel context.CancelFunc
	// fetched is the last result, if its chart is remote. The chart is reused while the spec names the same source, so
	// an edit of the values needs no registry and does not resolve a version range again.
	fetched *release.Prepared
	// edited fires when an input that the source does not watch has changed: a file:// dependency, or a valuesFrom
	// object.
	edited       signal
	stopWatching context.CancelFunc
}

func newLoadState() loadState {
	return loadState{cancel: func() {}, edited: newSignal(), stopWatching: func() {}}
}

// loadedRelease is a release's inputs, ready to be applied.
type loadedRelease struct {
	*release.Prepared

	values []valuesObject
	// digest identifies the chart, the values, and the versions of the valuesFrom objects.
	digest string
	// settings identifies the rest of the spec.
	settings string
}

func newLoadedRelease(prepared *release.Prepared, values []valuesObject) *loadedRelease {
	digest := cmp.Or(prepared.Digest(), prepared.Chart.Digest()+prepared.Values.Digest())
	for _, object := range values {
		digest += "+" + object.version
	}
	return &loadedRelease{prepared, values, digest, hashSettings(prepared.Spec)}
}

// hashSettings hashes a spec without the paths of its files, since each bundle is unpacked into a new directory. The
// chart and the values have their own digest. The content of the other files takes the place of their paths.
func hashSettings(spec release.Spec) string {
	spec.Chart, spec.Values, spec.SetFile = "", nil, nil
	hash := sha256.New()
	for _, path := range []*string{&spec.Topology, &spec.PostRenderer} {
		if content, err := os.ReadFile(*path); err == nil {
			*path = ""
			hash.Write(content)
		}
	}
	_ = json.NewEncoder(hash).Encode(spec) // A spec from a file is plain data, and an embedded one never changes.
	return string(hash.Sum(nil))
}

type loadResult struct {
	prepared *release.Prepared
	values   []valuesObject
	// remote is set for a chart that was fetched.
	remote bool
	// paths are the files that the chart was read from, where those may be edited.
	paths []string
	err   error
}

func (w *worker) load(stop context.Context) {
	w.transition(loadStarted)
	w.loads.cancel()
	ctx, cancel := context.WithTimeout(stop, w.task.spec.Deadline())
	done, task, fetched := make(chan loadResult, 1), w.task, w.loads.fetched
	w.loads.done, w.loads.cancel = done, cancel
	go func() {
		defer cancel()
		var result loadResult
		err := parallel.Catch(func() (err error) {
			result, err = task.loader.load(ctx, task, fetched)
			if err == nil {
				result.values, err = readValuesObjects(ctx, w.client, task.spec)
			}
			return err
		})
		result.err = err
		done <- result
	}()
	select {
	case result := <-done:
		w.handleLoadResult(stop, result)
	case <-time.After(maxBlockingLoad):
	}
}

func (w *worker) handleLoadResult(stop context.Context, result loadResult) {
	if w.state.phase != loading {
		return // The inputs have changed again.
	}
	w.report.generation = w.task.generation
	w.report.applied = false
	w.report.fromRecord = false
	w.report.unloadable = result.err != nil
	if result.err != nil {
		w.transition(loadFailed)
		w.report.err = w.reportFailure(stop, load, result.err, w.report.err)
		return
	}

	next := newLoadedRelease(result.prepared, result.values)
	w.loads.fetched = nil
	if result.remote {
		w.loads.fetched = next.Prepared
	}
	w.watchInputs(stop, result)
	// An apply reads valuesFrom from the cluster, so the last good inputs would now get the new, untested values.
	if w.lastGood != nil && len(w.lastGood.values) > 0 && !slices.Equal(w.lastGood.values, next.values) {
		w.lastGood = nil
		w.transition(lastGoodLost)
	}
	w.setDesired(next)
	w.report.needsTopology = needsTopology(next.Prepared)
	w.report.err = nil
	if w.state.rolledBack {
		w.report.err = w.rollbackErr
	}
}

// setDesired replaces the desired inputs. They are often the same as before: a new bundle may change only another
// release, and a mounted ConfigMap rewrites all of its files when one changes.
func (w *worker) setDesired(next *loadedRelease) {
	previous := w.desired
	w.desired = next
	if previous == nil || next.digest != previous.digest || next.settings != previous.settings {
		w.transition(loadedNew)
		return
	}
	if w.lastGood == previous {
		w.lastGood = next // The earlier bundle's directory will be removed.
	}
	w.transition(loadedSame)
}

// watchInputs watches the inputs that only a load discovers. It replaces the watches of the previous load.
func (w *worker) watchInputs(ctx context.Context, result loadResult) {
	w.loads.stopWatching()
	ctx, w.loads.stopWatching = context.WithCancel(ctx)
	edited := w.loads.edited
	for _, object := range result.values {
		go object.watch(ctx, w.client, result.prepared.Spec.Namespace, edited)
	}
	if paths := result.paths; len(paths) > 0 {
		read := func() fingerprint { return fingerprintPaths(paths) }
		go pollFiles(ctx, read(), read, func(a, b fingerprint) bool { return a == b }, func(fingerprint) { edited.notify() })
	}
}
