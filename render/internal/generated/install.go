package generated

import (
	"context"
	"slices"
)

// Many charts draw a value only while lookup finds none, and print the live one from then on. Their draws show
// only in a first install, so that is rendered as well, with the release's own objects hidden from lookup. It
// tells what the values and their places are today, and what a Secret that has been lost was like.

// readsOwnObjects reports whether lookup may have stood in for a draw, or missed an object that has been lost.
func (r *resolver) readsOwnObjects(p *pass) bool {
	remembered := r.Store.objects()
	for ref, found := range p.lookups {
		if remembered[r.objectOf(ref)] && (found || r.Upgrade) || found && ref.isConfiguration() && (r.LiveValues == Adopting || r.renders(p, ref)) {
			return true
		}
	}
	return false
}

func (r *resolver) renders(p *pass, ref Ref) bool {
	return p.Rendering != nil && p.snapshot().byName[r.objectOf(ref)] != nil
}

// afterInstall solves a first install, and returns a solver and a first render for the real scenario that
// know its values. first is the real scenario with guesses, which may have failed.
func (r *resolver) afterInstall(ctx context.Context, s *solver, first *pass, failure error) (_ *solver, _ *pass, install *solution, err error) {
	if failure != nil && (!r.Upgrade || len(r.Store) == 0 && r.LiveValues != Adopting) {
		return nil, nil, nil, failure
	}
	install, store, err := r.solveInstall(ctx, first)
	if err != nil || install == nil {
		if failure != nil {
			return nil, nil, nil, failure
		}
		return s, first, nil, err
	}

	remembered, rendered := r.Store.objects(), install.snapshot()
	installed := newSnapshot(store.adoptedEdits(rendered, nil).apply(install.Documents().Applied(), r.Namespace), r.Namespace)
	omitted := map[Ref]bool{}
	// The chart is shown what it would have made of an object that is lost, or is to be regenerated.
	regenerated := r.regeneratedObjects(store)
	isReplaced := func(ref Ref, exists bool) bool {
		return exists && regenerated[r.objectOf(ref)] || !exists && r.Upgrade && remembered[r.objectOf(ref)]
	}
	served := map[Ref]bool{}
	actual := s.scenario
	actual.answer = func(ref Ref, live map[string]any) map[string]any {
		o := installed.byName[r.objectOf(ref)]
		switch {
		case o == nil || !isReplaced(ref, live != nil):
			return live
		case omitted[ref]:
			return nil
		}
		served[ref] = true
		return o.AsStored().Object
	}

	isUnaffected := failure == nil && len(first.draws) == 0
	for ref, found := range first.lookups {
		isUnaffected = isUnaffected && !isReplaced(ref, found)
	}
	if s = r.newSolver(store, actual); isUnaffected {
		return s, first, install, nil
	}
	if s, first, err = r.renderWaiving(ctx, s, install); err != nil {
		return nil, nil, nil, err
	}
	// A chart that renders an object only while there is none has to find none.
	for ref := range served {
		if !r.renders(first, ref) {
			omitted[ref] = true
		}
	}
	if len(omitted) > 0 {
		s, first, err = r.renderWaiving(ctx, s, install)
	}
	return s, first, install, err
}

func (r *resolver) regeneratedObjects(store Store) map[string]bool {
	values := Store{}
	for key, outcome := range r.history {
		if outcome == regenerated {
			values[key] = store[key]
		}
	}
	return values.objects()
}

// solveInstall returns nil if the chart cannot be installed without what is hidden, in which case it does not
// draw that either.
func (r *resolver) solveInstall(ctx context.Context, actual *pass) (*solution, Store, error) {
	remembered := r.Store.objects()
	isOwn := func(ref Ref) bool {
		return remembered[r.objectOf(ref)] || ref.isConfiguration() && r.renders(actual, ref)
	}
	choices := []func(Ref) bool{isOwn}
	if r.LiveValues == Adopting {
		// Nothing yet tells of an object that the chart renders only while there is none.
		choices = slices.Insert(choices, 0, func(ref Ref) bool { return isOwn(ref) || ref.isConfiguration() })
	}
	for _, isHidden := range choices {
		s := r.newSolver(r.Store, scenario{answer: func(ref Ref, live map[string]any) map[string]any {
			if isHidden(ref) {
				return nil
			}
			return live
		}})
		first, err := s.renderWith(ctx, nil)
		if err != nil {
			continue
		}
		if s.kept, err = r.keptByLookup(ctx, actual); err != nil {
			return nil, nil, err
		}
		solved, err := s.solve(ctx, first)
		if err != nil {
			return nil, nil, err
		}
		return solved, s.remember(solved, true).store.withKeptTexts(solved, s.kept), nil
	}
	return nil, nil, context.Cause(ctx)
}

// keptByLookup returns the fields that the real render leaves as they are live, in the objects that it looked up.
func (r *resolver) keptByLookup(ctx context.Context, actual *pass) (map[Field]string, error) {
	var refs []Ref
	for ref, found := range actual.lookups {
		if found && ref.Name != "" && actual.Rendering != nil && !r.Regenerate.Matches(ref.id()) {
			refs = append(refs, ref)
		}
	}
	live, err := readAll(ctx, r.Read, refs)
	if err != nil {
		return nil, err
	}
	kept := map[Field]string{}
	for _, o := range live.objects {
		for path, text := range o.fields() {
			field := Field{r.objectOf(o.ref), path}
			if !r.renders(actual, o.ref) || actual.snapshot().text(field) == text {
				kept[field] = text
			}
		}
	}
	return kept, nil
}

// anticipateLookups returns the texts that fields will have once lookup finds the chart's own Secrets. Until
// then a helper that is included again, for a copy or a checksum, draws another password than the Secret has,
// and the second apply would change those fields.
func (r *resolver) anticipateLookups(ctx context.Context, solved *solution) (map[Field]string, error) {
	rendered, missed := solved.snapshot(), map[string]bool{}
	for ref, found := range solved.lookups {
		if !found && ref.isConfiguration() && r.renders(solved.pass, ref) {
			missed[r.objectOf(ref)] = true
		}
	}
	isElsewhere := func(d *draw) bool {
		landings := solved.trace.byDraw[d.id]
		return len(landings) > 0 && !slices.ContainsFunc(landings, func(l landing) bool { return missed[l.Object] })
	}
	if r.LiveValues == IgnoreLive || len(missed) == 0 || !slices.ContainsFunc(solved.draws, isElsewhere) {
		return nil, nil
	}

	next := solved.scenario
	next.answer = func(ref Ref, live map[string]any) map[string]any {
		if missed[r.objectOf(ref)] {
			return rendered.byName[r.objectOf(ref)].AsStored().Object
		} else if solved.scenario.answer != nil {
			return solved.scenario.answer(ref, live)
		}
		return live
	}
	installed, err := r.probe(ctx, solved.pass, next, nil)
	if err != nil {
		return nil, context.Cause(ctx) // The chart's own failure can wait until it is real.
	}
	texts, arrivals := map[Field]string{}, solved.trace.byField(solved.draws)
	for _, d := range rendered.differences(installed.snapshot()) {
		if d.other != "" && !installed.snapshot().guessed[d.Field] && (d.isPodAnnotation() || len(arrivals[d.Field]) > 0 && !missed[d.Object] && rendered.isScalar(d.Field)) {
			texts[d.Field] = d.other
		}
	}
	return texts, nil
}
