package generated

import (
	"cmp"
	"context"
	"slices"
)

// Many charts generate a value only while lookup finds none, and print the live one from then on. Their calls show only
// in a first install, so that is rendered too, with the release's own objects hidden from lookup. It keeps the places
// up to date, learns a password that was changed by hand, and shows what a deleted Secret contained.

// readsOwnObjects reports whether a lookup may have made the chart skip a generator call, or has missed an object of
// the release that was deleted.
func (r *resolver) readsOwnObjects(p *pass) bool {
	withValues := r.Store.objects()
	for ref, found := range p.lookups {
		if withValues[r.objectName(ref)] && (found || r.Upgrade) {
			return true
		}
		if found && ref.isConfiguration() && (r.LiveValues == Adopting || r.rendersObject(p, ref)) {
			return true
		}
	}
	return false
}

func (r *resolver) rendersObject(p *pass, ref Ref) bool {
	return p.Rendering != nil && p.snapshot().byName[r.objectName(ref)] != nil
}

// startingPoint is a solver for the real scenario, with its first render.
type startingPoint struct {
	solver *solver
	first  *pass
	// install is the solution for a first install, if one was needed and could be rendered.
	install *solution
}

// startFromInstall solves a first install, and returns a starting point that knows its values. guessed is the real
// scenario rendered with guesses, and failure is the error of that render, if any.
func (r *resolver) startFromInstall(ctx context.Context, guessed startingPoint, failure error) (startingPoint, error) {
	hasValuesToKeep := r.Upgrade && (len(r.Store) > 0 || r.LiveValues == Adopting)
	if failure != nil && !hasValuesToKeep {
		return startingPoint{}, failure
	}
	if failure == nil {
		// The install needs the objects' real names. If lookup keeps the values, this render is usually the final one,
		// so the post-renderer does not have to run again.
		postRendered, err := r.postRender(ctx, guessed.first)
		if err != nil {
			return startingPoint{}, err
		}
		guessed.first = postRendered
	}
	install, store, err := r.solveInstall(ctx, guessed.first)
	if err != nil || install == nil {
		return guessed, cmp.Or(failure, err)
	}

	lookups := r.newInstallLookups(install, store)
	actual := guessed.solver.scenario
	actual.overrideLookup = lookups.override
	s := r.newSolver(store, actual)
	if failure == nil && len(guessed.first.calls) == 0 && !lookups.replacesAny(guessed.first.lookups) {
		return startingPoint{s, guessed.first, install}, nil
	}
	s, first, err := r.renderWaiving(ctx, s, install)
	if err != nil {
		return startingPoint{}, err
	}
	// A chart that renders an object only while lookup finds none must find none, or the object is not created.
	for ref := range lookups.served {
		if !r.rendersObject(first, ref) {
			lookups.hidden[ref] = true
		}
	}
	if len(lookups.hidden) > 0 {
		s, first, err = r.renderWaiving(ctx, s, install)
	}
	return startingPoint{s, first, install}, err
}

// installLookups answers a lookup of an object that was deleted, or is to be regenerated, with the object as a first
// install renders it. The chart then copies the right values from there.
type installLookups struct {
	*resolver
	installed *snapshot
	// These hold the names of the objects that have stored values, and of those that have regenerated ones.
	withValues, regenerated map[string]bool
	// served holds the lookups that were answered from installed, and hidden those that must find nothing instead.
	served, hidden map[Ref]bool
}

func (r *resolver) newInstallLookups(install *solution, store Store) *installLookups {
	objects := store.adoptedEdits(install.snapshot(), nil).apply(install.Documents().Applied(), r.Namespace)
	return &installLookups{
		resolver:    r,
		installed:   newSnapshot(objects, r.Namespace),
		withValues:  r.Store.objects(),
		regenerated: r.regeneratedObjects(store),
		served:      map[Ref]bool{},
		hidden:      map[Ref]bool{},
	}
}

func (l *installLookups) override(ref Ref, live map[string]any) map[string]any {
	o := l.installed.byName[l.objectName(ref)]
	switch {
	case o == nil || !l.replaces(ref, live != nil):
		return live
	case l.hidden[ref]:
		return nil
	}
	l.served[ref] = true
	return o.AsStored().Object
}

func (l *installLookups) replaces(ref Ref, exists bool) bool {
	if exists {
		return l.regenerated[l.objectName(ref)]
	}
	return l.Upgrade && l.withValues[l.objectName(ref)]
}

func (l *installLookups) replacesAny(lookups map[Ref]bool) bool {
	for ref, found := range lookups {
		if l.replaces(ref, found) {
			return true
		}
	}
	return false
}

func (r *resolver) regeneratedObjects(store Store) map[string]bool {
	values := Store{}
	for key, outcome := range r.outcomes {
		if outcome == regenerated {
			values[key] = store[key]
		}
	}
	return values.objects()
}

// solveInstall solves a first install, with the release's own objects hidden from lookup. It returns nil if the chart
// cannot render without them, in which case it does not generate their values either.
func (r *resolver) solveInstall(ctx context.Context, actual *pass) (*solution, Store, error) {
	remembered := r.Store.objects()
	isOwn := func(ref Ref) bool {
		return remembered[r.objectName(ref)] || ref.isConfiguration() && r.rendersObject(actual, ref)
	}
	choices := []func(Ref) bool{isOwn}
	if r.LiveValues == Adopting {
		// There is no record yet, so an object that the chart renders only while lookup finds none is not known to be
		// the release's. Try first with every Secret and ConfigMap hidden.
		choices = slices.Insert(choices, 0, func(ref Ref) bool { return isOwn(ref) || ref.isConfiguration() })
	}
	for _, isHidden := range choices {
		s := r.newSolver(r.Store, scenario{overrideLookup: func(ref Ref, live map[string]any) map[string]any {
			if isHidden(ref) {
				return nil
			}
			return live
		}})
		first, err := s.renderWith(ctx, nil)
		if err != nil {
			continue
		}
		s.kept, err = r.keptByLookup(ctx, actual)
		if err != nil {
			return nil, nil, err
		}
		solved, err := s.solve(ctx, first)
		if err != nil {
			return nil, nil, err
		}
		return solved, s.updateStore(solved, true).store.withKeptTexts(solved, s.kept), nil
	}
	return nil, nil, context.Cause(ctx)
}

// keptByLookup returns the live text of each field that the real render leaves unchanged, in the objects that it looked
// up.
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
			field := Field{r.objectName(o.ref), path}
			if !r.rendersObject(actual, o.ref) || actual.snapshot().text(field) == text {
				kept[field] = text
			}
		}
	}
	return kept, nil
}

// predictSecondApply returns the texts that fields will have once lookup finds the chart's own Secrets. On a first
// install, a helper that is included again for a copy or a checksum generates another password than the Secret has.
// Without these texts, the second apply would change those fields and restart pods.
func (r *resolver) predictSecondApply(ctx context.Context, solved *solution) (map[Field]string, error) {
	rendered, missed := solved.snapshot(), map[string]bool{}
	for ref, found := range solved.lookups {
		if !found && ref.isConfiguration() && r.rendersObject(solved.pass, ref) {
			missed[r.objectName(ref)] = true
		}
	}
	isUsedOnlyElsewhere := func(c *call) bool {
		uses := solved.trace.byCall[c.id]
		return len(uses) > 0 && !slices.ContainsFunc(uses, func(u use) bool { return missed[u.Object] })
	}
	if r.LiveValues == IgnoreLive || len(missed) == 0 || !slices.ContainsFunc(solved.calls, isUsedOnlyElsewhere) {
		return nil, nil
	}

	next := solved.scenario
	next.overrideLookup = func(ref Ref, live map[string]any) map[string]any {
		if missed[r.objectName(ref)] {
			return rendered.byName[r.objectName(ref)].AsStored().Object
		}
		if solved.scenario.overrideLookup != nil {
			return solved.scenario.overrideLookup(ref, live)
		}
		return live
	}
	installed, err := r.probe(ctx, solved.pass, next, nil)
	if err != nil {
		return nil, context.Cause(ctx) // If the chart fails once the Secrets exist, the next apply reports that.
	}
	texts, uses := map[Field]string{}, solved.trace.byField(solved.calls)
	for _, diff := range rendered.differences(installed.snapshot()) {
		if diff.other == "" || installed.snapshot().guessed[diff.Field] {
			continue
		}
		isCopy := len(uses[diff.Field]) > 0 && !missed[diff.Object]
		if diff.isPodAnnotation() || isCopy && rendered.isScalar(diff.Field) {
			texts[diff.Field] = diff.other
		}
	}
	return texts, nil
}
