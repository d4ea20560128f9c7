package generated

import (
	"context"
	"fmt"
	"time"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/documents"
)

// LookupFunc reads an object, and returns nil if there is none. Its result must not be changed.
type LookupFunc func(context.Context, Ref) (map[string]any, error)

// LiveValuePolicy says what to do when a value is generated for an object that already exists.
type LiveValuePolicy int

const (
	// IgnoreLive does not look at live objects.
	IgnoreLive LiveValuePolicy = iota
	// Upgrading keeps the live value, and refuses to replace a remembered one that it cannot keep.
	Upgrading
	// Adopting keeps the live value, and refuses to replace any that it cannot keep.
	Adopting
)

// Input is a release, and a way to render it.
type Input struct {
	Render func(context.Context, Scenario) (Rendering, error)
	// PostRender is nil unless the release has a post-renderer. It is never given a probe.
	PostRender func(context.Context, Rendering) (*documents.Set, error)
	// Lookup serves the templates of a render that may be applied. Read serves probes, and this package's own reads.
	Lookup, Read LookupFunc

	Store      Store
	Namespace  string
	Upgrade    bool
	LiveValues LiveValuePolicy
	Regenerate manifest.Targets
	// Repeatable generates the same values on every run, for golden files.
	Repeatable bool
	// Now is the time at which certificates are issued, and checked for renewal.
	Now time.Time
}

// RendersOnce reports whether there is nothing to keep, so that [Resolve] renders only once and traces nothing.
func (in Input) RendersOnce() bool {
	return in.Repeatable || in.LiveValues == IgnoreLive && len(in.Store) == 0
}

// Scenario is what differs between the renders of one release.
type Scenario struct {
	Generator *Generator
	Lookup    LookupFunc
	Upgrade   bool
	// IsProbe is set for a render that is only compared. The chart's values need not be validated for it.
	IsProbe bool
	// Later is added to the time that templates see.
	Later time.Duration
	// Supplied overrides the user's values. Waived holds the messages for which the function fail does nothing.
	Supplied map[string]any
	Waived   []string
}

// Rendering is the result of one render.
type Rendering interface {
	Documents() *documents.Set
	UsesClock() bool
}

// Result is the render that is to be applied.
type Result struct {
	Rendering Rendering
	// Documents are the rendered ones after the post-renderer, with any adopted text in place.
	Documents *documents.Set
	Store     Store
	// RenewAt is when the first certificate falls due, or zero.
	RenewAt  time.Time
	Warnings []string
}

// resolver holds the state of one [Resolve].
type resolver struct {
	Input
	hasFormat1 bool
	// outcomes says where each value came from in any of the scenarios, by its key in the Store.
	outcomes          map[string]outcome
	probesWithSymbols bool
	// regenerateMatched is set once a target of Regenerate has been found to have a generated value.
	regenerateMatched bool
	// lastRun is nil until the post-renderer has run.
	lastRun *postRenderRun
}

// Resolve renders a release so that each field keeps its generated value, unless the user asks for a new one.
func Resolve(ctx context.Context, in Input) (*Result, error) {
	r := &resolver{Input: in, hasFormat1: in.Store.containsFunc(Value.isFormat1), outcomes: map[string]outcome{}}
	s := r.newSolver(in.Store, scenario{upgrade: in.Upgrade, isReal: true})
	if in.RendersOnce() {
		return s.renderOnce(ctx)
	}

	first, failure := s.renderWith(ctx, nil)
	start := startingPoint{solver: s, first: first}
	// If lookup has found the release's own objects, the chart may have skipped its generator calls.
	complete := failure == nil && !r.readsOwnObjects(first)
	if !complete {
		var err error
		start, err = r.startFromInstall(ctx, start, failure)
		if err != nil {
			return nil, err
		}
	}
	solved, err := start.solver.solveFinal(ctx, start.first)
	if err != nil {
		return nil, err
	}
	update := start.solver.updateStore(solved, complete)
	if err := r.refuseLosingValues(ctx, solved, update); err != nil {
		return nil, err
	}
	return r.finish(ctx, solved, start.install, update.store)
}

// renderOnce renders without finding out where the values are used.
func (s *solver) renderOnce(ctx context.Context) (*Result, error) {
	p, err := s.renderWith(ctx, nil)
	if err != nil {
		return nil, err
	}
	p, err = s.postRender(ctx, p)
	if err != nil {
		return nil, err
	}
	untraced := &solution{pass: p, trace: &trace{}}
	return &Result{Rendering: p.Rendering, Documents: p.Documents(), Store: s.updateStore(untraced, false).store}, nil
}

// finish adds the warnings to a solution, and edits in the texts that replace rendered ones. install may be nil.
func (r *resolver) finish(ctx context.Context, solved, install *solution, store Store) (_ *Result, err error) {
	result := &Result{Rendering: solved.Rendering, Store: store}
	result.Warnings, result.RenewAt, err = reviewCertificates(solved, install)
	if err != nil {
		return nil, err
	}
	if !r.regenerateMatched {
		for _, target := range r.Regenerate {
			result.Warnings = append(result.Warnings, fmt.Sprintf("--regenerate %s: no such object has a generated value of its own", target))
		}
	}

	texts, err := r.predictSecondApply(ctx, solved)
	if err != nil {
		return nil, err
	}
	if r.LiveValues == Adopting {
		result.Store, err = r.adoptUnrepeatable(ctx, solved, install, texts, store)
		if err != nil {
			return nil, err
		}
	}
	changes := result.Store.adoptedEdits(solved.snapshot(), texts)
	if len(changes) == 0 {
		result.Documents = solved.Documents()
		return result, nil
	}
	result.Documents, err = solved.Documents().Edit(func(objects []*manifest.Object) ([]*manifest.Object, error) {
		return changes.apply(objects, r.Namespace), nil
	})
	return result, err
}
