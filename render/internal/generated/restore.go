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
	// Warnings name the fields of a restored revision that could not be given the current values.
	Warnings []string
}

// Restore returns an earlier revision with the current generated values in it, so that a rollback does not bring back
// an old password. The store of the result has the current values, in the earlier revision's places.
//
// There is no chart to render, so it edits text. Each place of the earlier revision is matched with the current value
// in that place, and the earlier text is replaced with the current one. For a transformed value, [Place.Derived] has
// both texts.
//
// lookup reads the objects that the chart looks up, in which a value may have been changed by hand. It returns nil
// for all other objects.
func Restore(ctx context.Context, earlier, current Revision, namespace string, lookup LookupFunc) (Revision, error) {
	earlier.Store = earlier.Store.Locate(earlier.Objects, namespace)
	rendered := newSnapshot(earlier.Objects, namespace)
	replacements := findReplacements(rendered, earlier.Store, current.Store)

	refs := map[Ref]bool{}
	for _, r := range replacements {
		for _, place := range r.places {
			refs[rendered.byName[place.Object].ref] = true
		}
	}
	live, err := readAll(ctx, lookup, slices.Collect(maps.Keys(refs)))
	if err != nil {
		return Revision{}, err
	}
	for _, r := range replacements {
		r.takeHandEditedValue(rendered, live)
	}
	resolveHashesAndCertificates(replacements)

	objects := editsInPlaces(replacements, live).apply(earlier.Objects, namespace)
	if pairs := globalPairs(replacements, live); len(pairs) > 0 {
		objects = replaceInAll(objects, newReplacer(pairs))
		checksums := current.Store[checksumsKey].Places
		objects = keepCurrentChecksums(checksums, newSnapshot(objects, namespace), newSnapshot(current.Objects, namespace)).apply(objects, namespace)
	}
	restored := newSnapshot(objects, namespace)
	return Revision{objects, current.Store.afterRollback(replacements, restored), staleFieldWarnings(replacements, restored)}, nil
}

// replacement is a value of the earlier revision in some of its places, with the current value that belongs there.
type replacement struct {
	earlierKey string
	earlier    Value
	places     []Place
	// key is the current value's key in the Store. If there is no current value, it is empty and current equals
	// earlier.
	key     string
	current Value
	// isFromLookup is set if the current content was read from the cluster, where it had been changed by hand.
	isFromLookup bool
}

// findReplacements groups the places of each earlier value by the current value that belongs in them.
func findReplacements(rendered *snapshot, earlier, current Store) []*replacement {
	successors, claimed := findSuccessors(rendered, earlier, current)
	var replacements []*replacement
	for _, key := range earlier.keys() {
		value, byField := earlier[key], successors[key]
		if value.isUnlocated() && current[key].Text != "" && !claimed[key] {
			value = value.withDerivedPlacesOf(current[key], rendered)
			byField = map[Field]string{}
			for _, place := range value.Places {
				byField[place.Field] = key
			}
		}
		// A place that no longer exists gets the same value as the other places, or else the value under the same key.
		fallback := ""
		for _, field := range sortedFields(byField) {
			fallback = cmp.Or(fallback, byField[field])
		}
		if fallback == "" && !claimed[key] && current[key].descendsFrom(value) {
			fallback = key
		}

		byKey := map[string]*replacement{}
		for _, field := range sortedFields(byField) {
			successor := cmp.Or(byField[field], fallback)
			if byKey[successor] == nil {
				byKey[successor] = &replacement{earlierKey: key, earlier: value, key: successor, current: value}
				if successor != "" {
					byKey[successor].current = current[successor]
				}
				replacements = append(replacements, byKey[successor])
			}
			place, _ := value.placeAt(field)
			byKey[successor].places = append(byKey[successor].places, place)
		}
	}
	return replacements
}

// findSuccessors returns, for the key of each earlier value and each of its fields, the key of the current value in
// that field, or "". claimed holds all the current keys that it found.
func findSuccessors(rendered *snapshot, earlier, current Store) (successors map[string]map[Field]string, claimed map[string]bool) {
	successors = map[string]map[Field]string{}
	claimed = map[string]bool{}
	currentByField := current.valuesByField(false)
	for field, values := range earlier.valuesByField(false) {
		if !rendered.has(field) {
			continue
		}
		pairs := matchValues(values, currentByField[field])
		for i, value := range values {
			successor := ""
			if j, isPaired := pairs[i]; isPaired {
				successor = currentByField[field][j].key
				claimed[successor] = true
			}
			if successors[value.key] == nil {
				successors[value.key] = map[Field]string{}
			}
			successors[value.key][field] = successor
		}
	}
	return successors, claimed
}

// descendsFrom reports whether v really continues an earlier value with the same key. In format 1, a key could be
// reused for an unrelated value.
func (v Value) descendsFrom(earlier Value) bool {
	return v.Text == earlier.Text || v.Text != "" && v.shape() == earlier.shape() && slices.ContainsFunc(earlier.Places, func(place Place) bool {
		_, wasThere := v.placeAt(place.Field)
		return wasThere
	})
}

// withDerivedPlacesOf gives an unlocated value of format 1 the places whose whole text is derived from the current
// value.
func (v Value) withDerivedPlacesOf(current Value, rendered *snapshot) Value {
	for _, place := range current.Places {
		if !place.Former && rendered.has(place.Field) && len(place.Derived) == 1 && current.fillsField(place) {
			layers := base64Layers(rendered.text(place.Field))
			place.Derived = []string{layers[len(layers)-1]}
			v.Places = append(v.Places, place)
		}
	}
	return v
}

// fillsField reports whether the field of a place holds nothing but the value, or what is derived from it.
func (v Value) fillsField(place Place) bool {
	text := v.Text
	if place.Transformed && len(place.Derived) == 1 {
		text = place.Derived[0]
	}
	return digest(text) == place.Digest || digest(encodeBase64(text)) == place.Digest
}

// takeHandEditedValue updates the current value from the cluster, if it has been changed by hand since the last apply.
func (r *replacement) takeHandEditedValue(rendered, live *snapshot) {
	index := newValueIndex(map[string]Content{"": r.earlier.Content})
	for _, place := range r.places {
		text := live.text(place.Field)
		if r.key == "" || !r.current.hasPlace(place.isAt) || text == "" || containsValue(text, r.current.Text) || containsValue(text, r.current.Key) {
			continue
		}
		for _, layer := range slices.Backward(base64Layers(rendered.text(place.Field))) {
			spans := index.find(layer)
			if len(spans) == 0 {
				continue
			}
			found := readLiveValues(spans, layer, rendered.text(place.Field), text)
			before := r.current.Content
			r.current.Text, r.current.Key = cmp.Or(found[variant{}], before.Text), cmp.Or(found[variant{isKey: true}], before.Key)
			r.isFromLookup = r.isFromLookup || r.current.Content != before
			break
		}
	}
}

func (p Place) isAt(field Field) bool { return p.Field == field }

// afterRollback returns the store with the current values moved to the earlier revision's places.
func (s Store) afterRollback(replacements []*replacement, restored *snapshot) Store {
	next, placed := s.clone(), map[string][]Place{}
	origins := map[string]string{}
	for _, r := range replacements {
		key, value := r.key, r.current
		if key == "" {
			key = next.unusedKey(r.earlierKey)
		}
		for _, place := range r.places {
			place.Digest = digest(restored.text(place.Field))
			place.Derived, _ = r.currentDerived(place)
			placed[key] = append(placed[key], place)
		}
		// The value's origin in the earlier chart is the better guess, since that chart is likely to be applied next.
		if _, isTaken := origins[r.earlier.Origin]; r.earlier.Origin != "" && !isTaken {
			value.Source = r.earlier.Source
			origins[r.earlier.Origin] = key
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

// Edited reports whether a value may have been changed by hand in an object that the chart looks up. That object then
// has the only copy of the value. lookedUp holds those of the objects that exist.
func (s Store) Edited(lookedUp []*manifest.Object, namespace string) bool {
	live := newSnapshot(lookedUp, namespace)
	return s.containsFunc(func(value Value) bool {
		return value.isUnlocated() || slices.ContainsFunc(value.Places, func(place Place) bool {
			text := live.text(place.Field)
			return !place.Former && text != "" && digest(text) != place.Digest && !containsValue(text, value.Text)
		})
	})
}
