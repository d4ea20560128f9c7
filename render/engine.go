package render

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"github.com/topoform/topoform/render/internal/draw"
	"github.com/topoform/topoform/render/internal/instrument"
)

// engineRun is one call of Helm's engine. Once that has started, only its goroutine may touch the run,
// save for the last three fields, until it has ended.
type engineRun struct {
	dialect        instrument.Dialect
	trail          *draw.Trail
	clock          time.Time
	lookup         func(reference) (map[string]any, error)
	user           map[string]any
	keepsPasswords bool
	// env is nil for a template that may not read the environment.
	env func(name string) string

	drawing instrument.Drawing
	// rewritten and printed remember the results for tpl and toYaml, which get the same input over and over.
	rewritten, printed map[string]string
	// tplTexts holds the text of each call of tpl that is under way.
	tplTexts              []string
	usesMoment, usesClock bool
	steps                 int

	file    atomic.Pointer[string]
	stopped atomic.Pointer[error]
	memory  memoryWatch
}

// render runs the engine on a tree of charts that it has instrumented.
func (r *engineRun) render(ctx context.Context, root *chart.Chart, values chartutil.Values) (map[string]string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxRenderTime, errTooSlow)
	defer cancel()

	var files map[string]string
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		files, err = engine.RenderWithClientProvider(root, values, lookupProvider{r})
	}()
	if stopped := r.watch(ctx, done); stopped != nil {
		if file := r.file.Load(); file != nil {
			return nil, fmt.Errorf("%s: %w", *file, stopped)
		}
		return nil, stopped
	}
	if err != nil {
		return nil, r.explain(err)
	}
	return files, nil
}

// watch waits for the engine, and returns why it was stopped. It does not wait for the engine to notice.
func (r *engineRun) watch(ctx context.Context, done <-chan struct{}) error {
	ticker := time.NewTicker(memoryInterval)
	defer ticker.Stop()
	for finished := false; !finished && r.stopped.Load() == nil; {
		select {
		case <-done:
			finished = true
		case <-ctx.Done():
			r.stop(context.Cause(ctx))
		case <-ticker.C:
			if r.memory.exceeded() {
				r.stop(errTooMuchMemory)
			}
		}
	}
	if stopped := r.stopped.Load(); stopped != nil {
		return *stopped
	}
	return nil
}

func (r *engineRun) stop(reason error) { r.stopped.CompareAndSwap(nil, &reason) }

// abort ends the engine's goroutine. An error would be wrapped anew by each of a thousand includes.
func (r *engineRun) abort(reason error) {
	r.stop(reason)
	runtime.Goexit()
}

// step is reached on each turn of a range, and in each template that calls another.
func (r *engineRun) step() {
	if r.steps++; r.memory.exceeded() {
		r.stop(errTooMuchMemory)
	}
	if r.steps > maxSteps || r.stopped.Load() != nil {
		r.abort(errTooManySteps)
	}
}

// startBody is called when a template fetches its hooks.
func (r *engineRun) startBody(file string) {
	if file != instrument.NoFile {
		r.trail.StartFile(file)
		r.file.Store(new(r.trail.File()))
	}
	r.step()
}
