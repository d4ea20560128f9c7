package matrix

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
)

// Matrix describes what to render.
type Matrix struct {
	Environments []Environment
	// Cases returns the clusters to render a release for, at least one. It is called concurrently. Of a case's
	// render.Environment it may set what [release.Spec.Environment] sets, and a Lookup that gives the same answers in all
	// cases of a release.
	Cases func(release.Spec) ([]Case, error)
	// Charts is for a caller that uses the same charts again. If it is nil, each chart is freed after its last render.
	Charts *Charts
}

// Environment holds the releases of one environment.
type Environment struct {
	All []release.Spec
	// Selected are the releases to visit. Their dependencies are rendered too, so that a release sees the same CRDs
	// whether it is selected alone or with the rest.
	Selected []release.Spec
}

// Release is a release in one environment, rendered for each of its cases.
type Release struct {
	*release.Prepared

	// Environment is an index into [Matrix.Environments].
	Environment int
	Renders     []Rendered

	cache *renderCache
}

// Visitor receives one release in each of its environments. It is called concurrently, and in no fixed order.
type Visitor func(*Release) error

// Error is a failed render or visit.
type Error struct {
	// Environment is an index into [Matrix.Environments].
	Environment int
	Err         error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Each renders the releases and visits the selected ones. It calls newVisitor once for each release, so a visitor can
// keep what that release's environments share. Encrypted values are replaced with placeholders, so no key is needed.
//
// If several renders or visits fail, the [Error] is that of the first release in the first environment.
func (m Matrix) Each(ctx context.Context, newVisitor func() Visitor) error {
	r := &run{Matrix: m, newVisitor: newVisitor, installed: make([]InstalledCRDs, len(m.Environments))}
	for _, stage := range m.plan() {
		if err := parallel.Each(stage, func(b batch) error { return r.renderBatch(ctx, b) }); err != nil {
			return err
		}
	}
	return cmp.Or(r.firstError, context.Cause(ctx))
}

// run is one call of [Matrix.Each].
type run struct {
	Matrix

	newVisitor func() Visitor
	// installed has an entry for each environment.
	installed []InstalledCRDs

	mutex       sync.Mutex
	firstFailed *task
	firstError  error
}

// preparedTask is a task whose values have been read, and whose cases are known.
type preparedTask struct {
	*task

	prepared *release.Prepared
	cases    []keyedCase
}

// renderBatch returns an error only for a panic. The errors of tasks are left in the run.
func (r *run) renderBatch(ctx context.Context, b batch) error {
	tasks, err := parallel.Map(b, func(t *task) (*preparedTask, error) {
		var prepared *preparedTask
		r.attempt(ctx, t, func() (err error) {
			prepared, err = r.prepare(ctx, t)
			return err
		})
		t.charts = nil // The chart can be freed once no task refers to it.
		return prepared, nil
	})
	if err != nil {
		return err
	}
	tasks = slices.DeleteFunc(tasks, func(t *preparedTask) bool { return t == nil })

	// A render is kept until its last environment is done, so environments that share one should follow each other.
	slices.SortStableFunc(tasks, func(a, b *preparedTask) int { return bytes.Compare(a.cases[0].key[:], b.cases[0].key[:]) })
	cache, visit := &renderCache{}, r.newVisitor()
	for _, t := range tasks {
		cache.pin(t.cases)
	}
	return parallel.Each(tasks, func(t *preparedTask) error {
		t.succeeded = r.attempt(ctx, t.task, func() error { return r.render(ctx, t, cache, visit) })
		cache.unpin(t.cases)
		cache.byKey.Trim()
		return nil
	})
}

func (r *run) prepare(ctx context.Context, t *task) (*preparedTask, error) {
	spec := *t.spec
	cases, err := r.Cases(spec)
	if err != nil {
		return nil, err
	}
	spec.Redact = true
	prepared, err := t.charts.Prepare(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("release %s: %w", spec.Name, err)
	}
	dependencies := Dependencies(spec, r.Environments[t.environment].All)
	for i, c := range cases {
		cases[i] = r.installed[t.environment].AddTo(c, dependencies)
	}
	return &preparedTask{t, prepared, withKeys(ctx, prepared, cases)}, nil
}

func (r *run) render(ctx context.Context, t *preparedTask, cache *renderCache, visit Visitor) error {
	renders, failures := cache.renderAll(ctx, t.prepared, t.cases)
	if len(failures) > 0 {
		return failures[0].err
	}
	if t.hasDependents {
		if err := r.recordCRDs(t, renders); err != nil {
			return err
		}
	}
	if !t.isSelected {
		return nil
	}
	return visit(&Release{Prepared: t.prepared, Environment: t.environment, Renders: renders, cache: cache})
}

func (r *run) recordCRDs(t *preparedTask, renders []Rendered) error {
	for _, rendered := range renders {
		for _, c := range rendered.Cases {
			if err := r.installed[t.environment].Record(t.prepared, c.Name, rendered.Output); err != nil {
				return err
			}
		}
	}
	return nil
}

// attempt runs a step of a task, records its error, and reports whether it succeeded. It skips the step if a dependency
// has failed, or if an earlier environment has an error already, since that one would be reported in any case.
func (r *run) attempt(ctx context.Context, t *task, step func() error) bool {
	r.mutex.Lock()
	earlierFailed := r.firstFailed != nil && r.firstFailed.environment < t.environment
	r.mutex.Unlock()
	dependencyFailed := slices.ContainsFunc(t.dependencies, func(dependency *task) bool { return !dependency.succeeded })
	if earlierFailed || dependencyFailed || ctx.Err() != nil {
		return false
	}

	err := step()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err != nil && (r.firstFailed == nil || t.position < r.firstFailed.position) {
		r.firstFailed, r.firstError = t, &Error{t.environment, err}
	}
	return err == nil
}
