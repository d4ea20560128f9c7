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

// LiveValuePolicy says what to do when a value is drawn for an object that already exists.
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
	// PostRender is nil unless a program changes the documents of a Rendering. It is never given a probe.
	PostRender func(context.Context, Rendering) (*documents.Set, error)
	// Lookup answers the templates of a render that may be applied, and Read all else.
	Lookup, Read LookupFunc

	Store      Store
	Namespace  string
	Upgrade    bool
	LiveValues LiveValuePolicy
	Regenerate manifest.Targets
	// Repeatable draws the same on every run.
	Repeatable bool
	// Now is the time at which certificates are issued and found due.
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
	// IsProbe is set for a render that only shows what depends on what. Its values need no checking.
	IsProbe bool
	// Later moves the clock.
	Later time.Duration
	// Supplied goes over the user's values, and Waived holds the messages with which fail does nothing.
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
	// Documents are those of Rendering, post-rendered and with the texts that the release has adopted.
	Documents *documents.Set
	Store     Store
	// RenewAt is when the first certificate falls due, or zero.
	RenewAt  time.Time
	Warnings []string
}

// resolver is one call of Resolve.
type resolver struct {
	Input
	keys       rsaKeys
	hasFormat1 bool
	// history tells, by their keys, what has become of values in any of the scenarios.
	history           map[string]outcome
	probesWithSymbols bool
	// anyPicked is set once Regenerate has been found to pick a value.
	anyPicked bool
	// lastRun is nil until the post-renderer has run.
	lastRun *postRun
}

// Resolve renders so that no generated value changes unasked.
func Resolve(ctx context.Context, in Input) (*Result, error) {
	r := &resolver{Input: in, hasFormat1: in.Store.has(Value.isFormat1), history: map[string]outcome{}}
	s := r.newSolver(in.Store, scenario{upgrade: in.Upgrade, isReal: true})
	first, err := s.renderWith(ctx, nil)
	if in.RendersOnce() {
		if err == nil {
			first, err = r.postRender(ctx, first)
		}
		if err != nil {
			return nil, err
		}
		untraced := &solution{pass: first, trace: &trace{}}
		return &Result{Rendering: first.Rendering, Documents: first.Documents(), Store: s.remember(untraced, false).store}, nil
	}

	var install *solution
	complete := err == nil && !r.readsOwnObjects(first)
	if !complete && err == nil {
		// The install needs the objects' real names. Where lookup keeps the values, this render is mostly the final one.
		if first, err = r.postRender(ctx, first); err != nil {
			return nil, err
		}
	}
	if !complete {
		if s, first, install, err = r.afterInstall(ctx, s, first, err); err != nil {
			return nil, err
		}
	}
	solved, err := s.solveFinal(ctx, first)
	if err != nil {
		return nil, err
	}
	after := s.remember(solved, complete)
	if err := r.refuseReplacing(ctx, solved, after); err != nil {
		return nil, err
	}
	return r.finish(ctx, solved, install, after.store)
}

// finish completes the result. install may be nil.
func (r *resolver) finish(ctx context.Context, solved, install *solution, store Store) (_ *Result, err error) {
	result := &Result{Rendering: solved.Rendering, Store: store}
	if result.Warnings, result.RenewAt, err = reviewCertificates(solved, install); err != nil {
		return nil, err
	}
	if !r.anyPicked {
		for _, target := range r.Regenerate {
			result.Warnings = append(result.Warnings, fmt.Sprintf("--regenerate %s: no such object has a generated value of its own", target))
		}
	}

	texts, err := r.anticipateLookups(ctx, solved)
	if err != nil {
		return nil, err
	}
	if r.LiveValues == Adopting {
		if result.Store, err = r.adoptUnrepeatable(ctx, solved, install, texts, store); err != nil {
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
