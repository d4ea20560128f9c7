package generated

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/topoform/topoform/manifest"
)

// Revision is a set of objects, with the values that they were rendered with.
type Revision struct {
	Objects []*manifest.Object
	Store   Store
	// Warnings name the fields of a restored revision that could not be given today's values.
	Warnings []string
}

// Restore returns an earlier revision with today's values in it: a place keeps its value through a rollback.
// The store of the result is today's, with the values in that revision's places.
//
// lookup reads the objects that the chart looks up, in which a value may have been changed by hand. It
// returns nil for all others.
func Restore(ctx context.Context, earlier, today Revision, namespace string, lookup LookupFunc) (Revision, error) {
	earlier.Store = earlier.Store.Locate(earlier.Objects, namespace)
	rendered := newSnapshot(earlier.Objects, namespace)
	successions := findSuccessions(rendered, earlier.Store, today.Store)

	refs := map[Ref]bool{}
	for _, s := range successions {
		for _, place := range s.places {
			refs[rendered.byName[place.Object].ref] = true
		}
	}
	live, err := readAll(ctx, lookup, slices.Collect(maps.Keys(refs)))
	if err != nil {
		return Revision{}, err
	}
	for _, s := range successions {
		s.followLookup(rendered, live)
	}
	settleMadeValues(successions)

	objects := inPlaces(successions, live).apply(earlier.Objects, namespace)
	if pairs := everywhere(successions, live); len(pairs) > 0 {
		objects = replaceInAll(objects, replacer(pairs))
		checksums := today.Store[checksumsKey].Places
		objects = todaysChecksums(checksums, newSnapshot(objects, namespace), newSnapshot(today.Objects, namespace)).apply(objects, namespace)
	}
	restored := newSnapshot(objects, namespace)
	return Revision{objects, today.Store.after(successions, restored), staleFields(successions, restored)}, nil
}

// succession is a value of the earlier revision in some of its places, and what belongs in those today.
type succession struct {
	earlierKey string
	earlier    Value
	places     []Place
	// key is empty, and today is the same as earlier, where no value has followed it.
	key   string
	today Value
	// isFromLookup is set where today's content is live, and was changed by hand.
	isFromLookup bool
}

func findSuccessions(rendered *snapshot, earlier, today Store) []*succession {
	// followers holds the key of today's value in each place of each earlier one.
	followers, claimed := map[string]map[Field]string{}, map[string]bool{}
	then, now := earlier.occupants(false), today.occupants(false)
	for field, occupants := range then {
		if !rendered.has(field) {
			continue
		}
		pairs := pair(occupants, now[field])
		for i, o := range occupants {
			if followers[o.key] == nil {
				followers[o.key] = map[Field]string{}
			}
			followers[o.key][field] = ""
			if j, isPaired := pairs[i]; isPaired {
				followers[o.key][field], claimed[now[field][j].key] = now[field][j].key, true
			}
		}
	}

	var successions []*succession
	for _, key := range earlier.keys() {
		value, byField := earlier[key], followers[key]
		if value.isUnlocated() && today[key].Text != "" && !claimed[key] {
			value, byField = value.transformedAs(today[key], rendered), map[Field]string{}
			for _, place := range value.Places {
				byField[place.Field] = key
			}
		}
		// A place that is gone today gets what the value's other places do, or what it has become elsewhere.
		fallback := ""
		for _, field := range sortedFields(byField) {
			fallback = cmp.Or(fallback, byField[field])
		}
		if fallback == "" && !claimed[key] && today[key].descendsFrom(value) {
			fallback = key
		}

		byKey := map[string]*succession{}
		for _, field := range sortedFields(byField) {
			follower := cmp.Or(byField[field], fallback)
			if byKey[follower] == nil {
				byKey[follower] = &succession{earlierKey: key, earlier: value, key: follower, today: value}
				if follower != "" {
					byKey[follower].today = today[follower]
				}
				successions = append(successions, byKey[follower])
			}
			place, _ := value.placeAt(field)
			byKey[follower].places = append(byKey[follower].places, place)
		}
	}
	return successions
}

// descendsFrom checks a value that has the key of an earlier one. In format 1, a key could pass to a stranger.
func (v Value) descendsFrom(earlier Value) bool {
	return v.Text == earlier.Text || v.Text != "" && v.shape() == earlier.shape() && slices.ContainsFunc(earlier.Places, func(place Place) bool {
		_, wasThere := v.placeAt(place.Field)
		return wasThere
	})
}

// transformedAs gives a value of format 1 that is visible nowhere the fields that today's fills entirely.
func (v Value) transformedAs(today Value, rendered *snapshot) Value {
	for _, place := range today.Places {
		if !place.Former && rendered.has(place.Field) && len(place.Derived) == 1 && today.isAllOf(place) {
			layers := layersOf(rendered.text(place.Field))
			place.Derived = []string{layers[len(layers)-1]}
			v.Places = append(v.Places, place)
		}
	}
	return v
}

// isAllOf reports whether the value, or what it has become, is all that the field of one of its places holds.
func (v Value) isAllOf(place Place) bool {
	text := v.Text
	if place.Transformed && len(place.Derived) == 1 {
		text = place.Derived[0]
	}
	return digest(text) == place.Digest || digest(encode(text)) == place.Digest
}

// followLookup takes a value from the cluster, where it has been changed by hand since the last apply.
func (s *succession) followLookup(rendered, live *snapshot) {
	x := newIndex(map[string]Content{"": s.earlier.Content})
	for _, place := range s.places {
		text := live.text(place.Field)
		if s.key == "" || !s.today.hasPlace(place.is) || text == "" || holds(text, s.today.Text) || holds(text, s.today.Key) {
			continue
		}
		for _, layer := range slices.Backward(layersOf(rendered.text(place.Field))) {
			holes := x.find(layer)
			if len(holes) == 0 {
				continue
			}
			found := readHoles(holes, layer, rendered.text(place.Field), text)
			before := s.today.Content
			s.today.Text, s.today.Key = cmp.Or(found[part{}], before.Text), cmp.Or(found[part{isKey: true}], before.Key)
			s.isFromLookup = s.isFromLookup || s.today.Content != before
			break
		}
	}
}

func (p Place) is(field Field) bool { return p.Field == field }

// after returns the store once a rollback has put the values into the earlier revision's places.
func (s Store) after(successions []*succession, restored *snapshot) Store {
	next, placed := s.clone(), map[string][]Place{}
	origins := map[string]string{}
	for _, succession := range successions {
		key, value := succession.key, succession.today
		if key == "" {
			key = next.unusedKey(succession.earlierKey)
		}
		for _, place := range succession.places {
			place.Digest = digest(restored.text(place.Field))
			place.Derived, _ = succession.derivedToday(place)
			placed[key] = append(placed[key], place)
		}
		// Its origin in the earlier chart is the better guess, since that chart is likely to be applied next.
		if _, isTaken := origins[succession.earlier.Origin]; succession.earlier.Origin != "" && !isTaken {
			value.Source, origins[succession.earlier.Origin] = succession.earlier.Source, key
		}
		next[key] = value.movedTo(placed[key], anyField)
	}
	for _, key := range next.keys() {
		value := next[key]
		if placed[key] == nil && len(value.Places) > 0 {
			value = value.movedTo(nil, restored.has).withoutOrigin()
		}
		if holder, isTaken := origins[value.Origin]; isTaken && holder != key {
			value = value.withoutOrigin()
		}
		next[key] = value
	}
	return next
}

// Edited reports whether a value is not in the objects that the chart looks up as the store knows it. Those
// objects are then its only copy. lookedUp holds those that exist.
func (s Store) Edited(lookedUp []*manifest.Object, namespace string) bool {
	live := newSnapshot(lookedUp, namespace)
	return s.has(func(value Value) bool {
		return value.isUnlocated() || slices.ContainsFunc(value.Places, func(place Place) bool {
			text := live.text(place.Field)
			return !place.Former && text != "" && digest(text) != place.Digest && !holds(text, value.Text)
		})
	})
}
