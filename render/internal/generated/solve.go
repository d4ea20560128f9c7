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
	// kept holds the fields that the chart takes from the cluster through lookup, with their text there.
	kept map[Field]string

	// These last from round to round, by the IDs of draws: what is newly drawn, and what was read from the cluster.
	drawn, recovered map[string]Content
}

// solution is a render in which every draw has the value that belongs where it lands.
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
	return &solver{resolver: r, scenario: s, store: store, byOrigin: byOrigin, drawn: map[string]Content{}, recovered: map[string]Content{}}
}

// guess returns the key of the value that was last drawn at the same origin, or "".
func (s *solver) guess(d *draw) string {
	if key, found := s.byOrigin[d.Origin]; found {
		return key
	}
	if value, found := s.store[d.path]; found && value.isFormat1() {
		return d.path
	}
	return ""
}

// renderWith gives the draws that have no binding their guess.
func (s *solver) renderWith(ctx context.Context, bindings map[string]binding) (*pass, error) {
	return s.render(ctx, s.scenario, s.newGenerator(func(d *draw) start {
		b, isBound := bindings[d.id]
		if key := s.guess(d); !isBound && key != "" {
			return start{Content: s.store[key].Content, known: true}
		}
		if !b.known {
			return start{Content: s.drawn[d.id]}
		}
		return b.start
	}))
}

// solve starts from a render with guesses. It takes another round for each value that depends on one that
// was wrong, as a hash does on its password, or a place on a generated name.
func (s *solver) solve(ctx context.Context, p *pass) (*solution, error) {
	const maxRounds = 12
	earlier := &trace{}
	for range maxRounds {
		for _, d := range p.draws {
			if !d.start.known {
				s.drawn[d.id] = d.Content
			}
		}
		t, err := s.trace(ctx, p)
		if err != nil {
			return nil, err
		}
		// A probe can miss a draw whose template throws most of it away. The rounds would then take turns for ever.
		for id, landings := range earlier.byDraw {
			if len(t.byDraw[id]) == 0 && !slices.ContainsFunc(landings, func(l landing) bool { return !p.snapshot().has(l.Field) }) {
				t.byDraw[id] = landings
			}
		}
		earlier = t
		bindings, err := s.bind(ctx, p, t)
		if err != nil {
			return nil, err
		}
		if allAgree(p.draws, bindings) {
			solved := &solution{p, t, bindings}
			return solved, s.refuseIdleHooks(ctx, solved)
		}
		if p, err = s.renderWith(ctx, bindings); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the chart's generated values do not settle: each render puts them in other places")
}

func allAgree(draws []*draw, bindings map[string]binding) bool {
	for _, d := range draws {
		if !bindings[d.id].agrees(d) {
			return false
		}
	}
	return true
}
