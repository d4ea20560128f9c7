package generated

// outcome is how a value came to be what it is in one call of Resolve.
type outcome int

const (
	remembered outcome = iota
	drawnAnew
	recovered
	regenerated
)

// remembering is a store after a solution, and the key of each draw in it.
type remembering struct {
	store Store
	keys  map[string]string
}

// remember returns the store with the solution's values in their places, and notes their outcomes. complete says
// that lookup has found none of the release's objects, so that a value which was not drawn is really not in use.
func (s *solver) remember(solved *solution, complete bool) remembering {
	next, keys, drawn := s.store.clone(), map[string]string{}, map[string]bool{}
	placed := map[string]bool{}
	for _, d := range solved.draws {
		b, landings := solved.bindings[d.id], solved.trace.byDraw[d.id]
		key := b.key
		drawn[key] = true
		// A draw that lands nowhere has only borrowed a value that has a place.
		if d.fault != "" || len(landings) == 0 && next[key].hasPlace(anyField) {
			keys[d.id] = key
			continue
		}
		if key == "" || placed[key] {
			key = next.unusedKey(d.Origin)
			s.history[key] = s.history[b.key]
		}
		var places []Place
		for _, l := range landings {
			// A label depends on which of its neighbours are drawn, and with lookup at work not all of them are.
			if known, found := next[key].placeAt(l.Field); found && !known.Former && !complete {
				l.Label = known.Label
			}
			places = append(places, l.Place)
		}
		value := next[key].withContent(d.Content).movedTo(places, func(Field) bool { return complete })
		value.Source = d.Source
		if other, found := s.byOrigin[d.Origin]; found && other != key && next[other].Origin == d.Origin {
			next[other] = next[other].withoutOrigin()
		}
		next[key], keys[d.id], placed[key], drawn[key] = value, key, true, true
		s.noteOutcome(key, b)
	}

	for _, key := range next.keys() {
		if value := next[key]; complete && !placed[key] && len(value.Places) > 0 {
			// A field that is rendered without its value has been given another, as by the user.
			value = value.movedTo(nil, solved.snapshot().has)
			// What is drawn at its origin some other day is no renamed object, but a new one.
			if !drawn[key] {
				value = value.withoutOrigin()
			}
			next[key] = value
		}
	}
	if complete {
		next.noteChecksums(solved.trace.dependent)
	}
	return remembering{next, keys}
}

// noteChecksums changes the store in place.
func (s Store) noteChecksums(dependent []Field) {
	var places []Place
	for _, field := range dependent {
		if field.isPodAnnotation() {
			places = append(places, Place{Field: field})
		}
	}
	delete(s, checksumsKey)
	if places != nil {
		s[checksumsKey] = Value{Places: places}
	}
}

func (s *solver) noteOutcome(key string, b binding) {
	switch {
	case b.regenerated:
		s.history[key] = regenerated
	case b.recovered:
		s.history[key] = recovered
	case !b.known:
		s.history[key] = drawnAnew
	}
}

func (v Value) withoutOrigin() Value {
	v.Origin = ""
	return v
}
