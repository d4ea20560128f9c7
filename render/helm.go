package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/topoform/topoform/render/internal/generated"
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/limit"
)

// Helm is the major version of Helm whose rules render a chart. Zero stands for Helm 3.
type Helm int

// The versions whose rules are known.
const (
	Helm3 = Helm(helm.V3)
	Helm4 = Helm(helm.V4)
)

// Validate reports whether the rules of h are known.
func (h Helm) Validate() error {
	if h != 0 && h != Helm3 && h != Helm4 {
		return fmt.Errorf("helm must be 3 or 4, not %d", h)
	}
	return nil
}

func (h Helm) version() helm.Version { return helm.Version(cmp.Or(h, Helm3)) }

// OtherHelmError is the failure of a chart that does render by the rules of the other Helm.
type OtherHelmError struct {
	Err error
	// Works is the Helm by whose rules it renders.
	Works Helm
}

func (e *OtherHelmError) Error() string {
	return fmt.Sprintf("%v\nIt renders by the rules of Helm %d", e.Err, e.Works)
}

func (e *OtherHelmError) Unwrap() error { return e.Err }

// withOtherHelm finds out by trying whether the other Helm's rules would cure a failure.
func (r *renderer) withOtherHelm(ctx context.Context, failure error) error {
	// A runaway chart runs only once, and a program of the user's is not run on trial.
	if ctx.Err() != nil || errors.As(failure, new(limit.Error)) || !errors.As(failure, new(*chartError)) {
		return failure
	}
	other := Helm4
	if r.Helm == Helm4 {
		other = Helm3
	}
	// A trial draws values of its own, so it has to fail by the present rules too.
	if !r.rendersOnTrial(ctx, other) || r.rendersOnTrial(ctx, r.Helm) {
		return failure
	}
	return &OtherHelmError{Err: failure, Works: other}
}

func (r *renderer) rendersOnTrial(ctx context.Context, rules Helm) bool {
	in := r.Input
	in.Helm, in.PostRenderer, in.Patches, in.Cache, in.Repeatable = rules, PostRenderer{}, nil, nil, true
	if in.Read != nil {
		in.Lookup = in.Read
	}
	trial, err := newRenderer(in)
	if err == nil {
		_, err = generated.Resolve(ctx, trial.generation())
	}
	return err == nil
}
