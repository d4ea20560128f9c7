package generated

import (
	"context"
	"errors"
	"slices"
)

// solver finds the values for one scenario.
type solver struct {
	*resolver
	scenario scenario
	store    Store
	byOrigin map[string]string
	// kept holds the fields that the chart copies from the cluster through lookup, with their live text.
	kept map[Field]string

	// These keep their content from one round to the next, by call ID: the values that were newly generated, and those
	// that were read from the cluster.
	generated, recovered map[string]Content
}

// solution is a render in which every call has the value that belongs in the fields that use it.
type solution struct {
	*pass
	trace    *trace
	bindings map[string]binding
}

func (r *resolver) newSolver(store Store, s scenario) *solver {
	byOrigin := map[string]string{}
	for key, value := range store {
		if value.Origin != "" {
			byOrigin[value.Origin] = key
		}
	}
	return &solver{resolver: r, scenario: s, store: store, byOrigin: byOrigin, generated: map[string]Content{}, recovered: map[string]Content{}}
}

// guessKey returns the key of the value that was last generated at the same origin, or "".
func (s *solver) guessKey(c *call) string {
	if key, found := s.byOrigin[c.Origin]; found {
		return key
	}
	if value, found := s.store[c.format1Key]; found && value.isFormat1() {
		return c.format1Key
	}
	return ""
}

// renderWith renders with the bindings. A call that has none is given its guess.
func (s *solver) renderWith(ctx context.Context, bindings map[string]binding) (*pass, error) {
	return s.render(ctx, s.scenario, s.newGenerator(func(c *call) assignment {
		b, isBound := bindings[c.id]
		if key := s.guessKey(c); !isBound && key != "" {
			return assignment{Content: s.store[key].Content, known: true}
		}
		if !b.known {
			return assignment{Content: s.generated[c.id]}
		}
		return b.assignment
	}))
}

// solve traces, binds and renders again until every call has the value that it is bound to. p is the render with
// guesses. A value that depends on a wrong guess costs one more round, as a hash does for its password, or a field for
// the generated name of its object.
func (s *solver) solve(ctx context.Context, p *pass) (*solution, error) {
	const maxRounds = 12
	earlier := &trace{}
	for range maxRounds {
		for _, c := range p.calls {
			if !c.assigned.known {
				s.generated[c.id] = c.Content
			}
		}
		t, err := s.trace(ctx, p)
		if err != nil {
			return nil, err
		}
		t.keepMissedUses(earlier, p)
		earlier = t
		bindings, err := s.bind(ctx, p, t)
		if err != nil {
			return nil, err
		}
		if allSatisfied(p.calls, bindings) {
			solved := &solution{p, t, bindings}
			return solved, s.refuseRegeneratingInstallHooks(ctx, solved)
		}
		p, err = s.renderWith(ctx, bindings)
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the chart's generated values do not settle: each render puts them in other places")
}

func allSatisfied(calls []*call, bindings map[string]binding) bool {
	for _, c := range calls {
		if !bindings[c.id].isSatisfiedBy(c) {
			return false
		}
	}
	return true
}

// keepMissedUses carries over the uses that an earlier round found and this one did not. A probe can miss a call whose
// template discards most of the value, and the rounds would then alternate between two results for ever.
func (t *trace) keepMissedUses(earlier *trace, p *pass) {
	isGone := func(u use) bool { return !p.snapshot().has(u.Field) }
	for id, uses := range earlier.byCall {
		if len(t.byCall[id]) == 0 && !slices.ContainsFunc(uses, isGone) {
			t.byCall[id] = uses
		}
	}
}
