package generated

import (
	"context"
	"errors"
	"slices"

	"github.com/topoform/topoform/render/internal/values"
)

// Demand is the error of a chart that calls fail with a message which names empty values. Bitnami's charts do that on
// an upgrade, to demand the current passwords.
type Demand struct {
	Err error
	// Message is the argument of fail, and Paths are the paths of the values that it names.
	Message string
	Paths   [][]string
}

func (c *Demand) Error() string { return c.Err.Error() }
func (c *Demand) Unwrap() error { return c.Err }

// renderWaiving renders an upgrade, and ignores each demand for passwords that are kept anyway. Charts make such
// demands only because Helm would generate new ones. It returns a solver whose scenario waives those demands.
func (r *resolver) renderWaiving(ctx context.Context, s *solver, install *solution) (*solver, *pass, error) {
	for {
		p, err := s.renderWith(ctx, nil)
		demand, isDemand := errors.AsType[*Demand](err)
		if !isDemand || slices.Contains(s.scenario.waived, demand.Message) || !r.demandsOnlyGeneratedValues(ctx, demand, s.scenario, install) {
			return s, p, err
		}
		waiving := s.scenario
		waiving.waived = append(slices.Clip(waiving.waived), demand.Message)
		s = r.newSolver(s.store, waiving)
	}
}

// demandsOnlyGeneratedValues finds out by experiment whether a demand can be ignored. It sets each named value in turn,
// to see which of them replace a generated value. With just those set, the demand has to be gone.
func (r *resolver) demandsOnlyGeneratedValues(ctx context.Context, demand *Demand, actual scenario, install *solution) bool {
	const marker = "SuppliedByTopoform0123456789abcd"
	uses := install.trace.byField(install.calls)
	hasGeneratedValue := func(diff difference) bool { return len(uses[diff.Field]) > 0 && !diff.isPodAnnotation() }
	actual.supplied = map[string]any{}
	for _, path := range demand.Paths {
		experiment := install.scenario
		experiment.supplied = nested(path, marker)
		p, err := r.probe(ctx, install.pass, experiment, nil)
		if err == nil && slices.ContainsFunc(install.snapshot().differences(p.snapshot()), hasGeneratedValue) {
			values.Overlay(actual.supplied, nested(path, marker))
		}
	}
	if len(actual.supplied) == 0 {
		return false
	}
	_, err := r.probe(ctx, install.pass, actual, nil)
	// The chart may go on to make a different demand. One that names any of the same values is this demand again,
	// asking for more than generated values.
	next, isDemand := errors.AsType[*Demand](err)
	return err == nil || isDemand && next.Message != demand.Message && !slices.ContainsFunc(next.Paths, func(path []string) bool {
		return slices.ContainsFunc(demand.Paths, func(named []string) bool { return slices.Equal(path, named) })
	})
}

func nested(path []string, value any) map[string]any {
	for _, key := range slices.Backward(path) {
		value = map[string]any{key: value}
	}
	return value.(map[string]any)
}
