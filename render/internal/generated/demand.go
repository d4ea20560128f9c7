package generated

import (
	"context"
	"errors"
	"slices"

	"github.com/topoform/topoform/render/internal/values"
)

// Demand is the error of a chart that has called fail with a message that names values which are empty.
type Demand struct {
	Err error
	// Message is what fail was given, and Paths lead to the values that it names.
	Message string
	Paths   [][]string
}

func (d *Demand) Error() string { return d.Err.Error() }
func (d *Demand) Unwrap() error { return d.Err }

// renderWaiving renders an upgrade, past any demand to repeat the passwords that are kept anyway. Some charts
// make it because Helm would draw new ones. It returns the solver whose scenario has those demands waived.
func (r *resolver) renderWaiving(ctx context.Context, s *solver, install *solution) (*solver, *pass, error) {
	for {
		p, err := s.renderWith(ctx, nil)
		demand, isDemand := errors.AsType[*Demand](err)
		if !isDemand || slices.Contains(s.scenario.waived, demand.Message) || !r.isMet(ctx, demand, s.scenario, install) {
			return s, p, err
		}
		waiving := s.scenario
		waiving.waived = append(slices.Clip(waiving.waived), demand.Message)
		s = r.newSolver(s.store, waiving)
	}
}

// isMet finds out by experiment whether a demand is only for generated values. It supplies each value that
// the demand names, and keeps those that take the place of a draw. With them the demand must be gone.
func (r *resolver) isMet(ctx context.Context, demand *Demand, actual scenario, install *solution) bool {
	const marker = "SuppliedByTopoform0123456789abcd"
	places := install.trace.byField(install.draws)
	actual.supplied = map[string]any{}
	for _, path := range demand.Paths {
		experiment := install.scenario
		experiment.supplied = nested(path, marker)
		p, err := r.probe(ctx, install.pass, experiment, nil)
		if err == nil && slices.ContainsFunc(install.snapshot().differences(p.snapshot()), func(d difference) bool {
			return len(places[d.Field]) > 0 && !d.isPodAnnotation()
		}) {
			values.Overlay(actual.supplied, nested(path, marker))
		}
	}
	if len(actual.supplied) == 0 {
		return false
	}
	_, err := r.probe(ctx, install.pass, actual, nil)
	// Another demand may come next. One that still names a value of this one is the same, and wants more.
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
