package generated

// outcome says where a value came from in one [Resolve].
type outcome int

const (
	remembered     outcome = iota // from the Store
	newlyGenerated                // for the first time
	recovered                     // from the cluster
	regenerated                   // replaced because of --regenerate
)

// storeUpdate is the store after a solution, with the key of each call's value by the call's ID.
type storeUpdate struct {
	store Store
	keys  map[string]string
}

// updateStore returns the store with the solution's values in their places, and records their outcomes.
//
// complete says that lookup found none of the release's own objects. Only then does the render show every call, so that
// a value without a call is known to be out of use.
func (s *solver) updateStore(solved *solution, complete bool) storeUpdate {
	next := s.store.clone()
	keys := map[string]string{}
	called, placed := map[string]bool{}, map[string]bool{}
	for _, c := range solved.calls {
		b, uses := solved.bindings[c.id], solved.trace.byCall[c.id]
		key := b.key
		called[key] = true
		// An unused call may have been given a value that has places elsewhere. That value stays as it is.
		if c.failure != "" || len(uses) == 0 && next[key].hasPlace(anyField) {
			keys[c.id] = key
			continue
		}
		if key == "" || placed[key] {
			key = next.unusedKey(c.Origin)
			s.outcomes[key] = s.outcomes[b.key]
		}
		places := placesOf(uses, next[key], complete)
		value := next[key].withContent(c.Content).movedTo(places, func(Field) bool { return complete })
		value.Source = c.Source
		if other, found := s.byOrigin[c.Origin]; found && other != key && next[other].Origin == c.Origin {
			next[other] = next[other].withoutOrigin()
		}
		next[key] = value
		keys[c.id] = key
		placed[key] = true
		called[key] = true
		s.recordOutcome(key, b)
	}
	if complete {
		next.retireUnplaced(placed, called, solved.snapshot)
		next.recordChecksums(solved.trace.dependent)
	}
	return storeUpdate{next, keys}
}

// placesOf turns uses into places. The surroundings depend on which neighbouring values were generated, so an incomplete render
// keeps those that are already stored.
func placesOf(uses []use, stored Value, complete bool) []Place {
	var places []Place
	for _, u := range uses {
		if known, found := stored.placeAt(u.Field); found && !known.Former && !complete {
			u.Surroundings = known.Surroundings
		}
		places = append(places, u.Place)
	}
	return places
}

// retireUnplaced updates, in place, the values that the render has not put in any field.
func (s Store) retireUnplaced(placed, called map[string]bool, rendered func() *snapshot) {
	for _, key := range s.keys() {
		value := s[key]
		if placed[key] || len(value.Places) == 0 {
			continue
		}
		// A field that is still rendered has been given another value, for example by the user.
		value = value.movedTo(nil, rendered().has)
		// If a call appears at this origin later, it is for a new object and not for a renamed one.
		if !called[key] {
			value = value.withoutOrigin()
		}
		s[key] = value
	}
}

// recordChecksums stores, in place, which pod annotations depend on a generated value. A rollback needs them.
func (s Store) recordChecksums(dependent []Field) {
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

func (s *solver) recordOutcome(key string, b binding) {
	switch {
	case b.regenerated:
		s.outcomes[key] = regenerated
	case b.recovered:
		s.outcomes[key] = recovered
	case !b.known:
		s.outcomes[key] = newlyGenerated
	}
}

func (v Value) withoutOrigin() Value {
	v.Origin = ""
	return v
}
