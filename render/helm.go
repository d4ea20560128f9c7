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

// Validate returns an error unless h is 0, 3 or 4.
func (h Helm) Validate() error {
	if h != 0 && h != Helm3 && h != Helm4 {
		return fmt.Errorf("helm must be 3 or 4, not %d", h)
	}
	return nil
}

func (h Helm) version() helm.Version { return helm.Version(cmp.Or(h, Helm3)) }

// OtherHelmError wraps the failure of a chart that would render by the rules of the other Helm version.
type OtherHelmError struct {
	Err error
	// Works is the version with which the chart renders.
	Works Helm
}

func (e *OtherHelmError) Error() string {
	return fmt.Sprintf("%v\nIt renders by the rules of Helm %d", e.Err, e.Works)
}

func (e *OtherHelmError) Unwrap() error { return e.Err }

// suggestOtherHelm tries a failed render with the other Helm's rules, and returns an [OtherHelmError] if that works.
func (r *renderer) suggestOtherHelm(ctx context.Context, failure error) error {
	// A chart that exceeded a limit is too costly to run again. Errors after templating, such as a post-renderer's, do
	// not depend on the rules.
	if ctx.Err() != nil || errors.As(failure, new(limit.Error)) || !errors.As(failure, new(*chartError)) {
		return failure
	}
	other := Helm4
	if r.Helm == Helm4 {
		other = Helm3
	}
	// A trial has other generated values, which alone might make it work. So it must also fail with the current rules.
	if !r.rendersWith(ctx, other) || r.rendersWith(ctx, r.Helm) {
		return failure
	}
	return &OtherHelmError{Err: failure, Works: other}
}

// rendersWith reports whether the chart renders with those rules. It does not run the user's post-renderer.
func (r *renderer) rendersWith(ctx context.Context, rules Helm) bool {
	in := r.Input
	in.Helm = rules
	in.Repeatable = true
	in.PostRenderer = PostRenderer{}
	in.Patches = nil
	in.Cache = nil
	if in.Read != nil {
		in.Lookup = in.Read
	}
	trial, err := newRenderer(in)
	if err == nil {
		_, err = generated.Resolve(ctx, trial.resolverInput())
	}
	return err == nil
}
