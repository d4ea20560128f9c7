package generated

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/tree"
)

// inPlaces returns the edits that put today's values into their places in an earlier revision.
func inPlaces(successions []*succession, live *snapshot) edits {
	byField, changes := map[Field][][2]string{}, edits{}
	for _, s := range successions {
		for _, place := range s.places {
			if pairs := s.pairs(place); len(pairs) > 0 {
				byField[place.Field] = append(byField[place.Field], pairs...)
			}
			// What the chart keeps through lookup stays, even where its value cannot be read back.
			if text := live.text(place.Field); text != "" && s.keepsLive(place) {
				changes[place.Field] = setTo(text)
			}
		}
	}
	for field, pairs := range byField {
		if changes[field] == nil {
			changes[field] = replacer(pairs)
		}
	}
	return changes
}

// everywhere lists the earlier texts that are too long to stand anywhere by chance, each with today's. They may
// be in fields that are no places: a copy that a template made through lookup, a checksum, a hook with no name.
func everywhere(successions []*succession, live *snapshot) [][2]string {
	var pairs [][2]string
	inUse := map[string]bool{}
	for _, s := range successions {
		inUse[s.today.Text] = true
	}
	for _, s := range successions {
		// A value may live on in one of its places, and have been replaced in another.
		if s.earlier.Text != s.today.Text && !inUse[s.earlier.Text] {
			pairs = append(pairs, [2]string{sha256Of(s.earlier.Text), sha256Of(s.today.Text)})
			pairs = append(pairs, s.pairs(s.places[0])...)
		}
		for _, place := range s.places {
			if layers := layersOf(live.text(place.Field)); place.Transformed && s.keepsLive(place) && len(layers) > place.Layers {
				pairs = append(pairs, [2]string{place.Derived[0], layers[place.Layers]})
			}
		}
	}
	return slices.DeleteFunc(pairs, func(pair [2]string) bool { return len(pair[0]) < unmistakable || pair[1] == "" || pair[0] == pair[1] })
}

func replaceInAll(objects []*manifest.Object, replace func(string) string) []*manifest.Object {
	replaced := make([]*manifest.Object, len(objects))
	for i, o := range objects {
		replaced[i] = manifest.New(tree.ReplaceText(o.Object, replace).(map[string]any))
		replaced[i].Source = o.Source
	}
	return replaced
}

// staleFields warns of each field that still holds what an earlier value had become.
func staleFields(successions []*succession, restored *snapshot) []string {
	var warnings []string
	for _, s := range successions {
		for _, place := range s.places {
			if !s.canReplaceIn(place) && holds(restored.text(place.Field), place.Derived[0]) {
				warnings = append(warnings, fmt.Sprintf("%s: %s is made from a generated value that has since been replaced; apply the chart to mend it", place.id(), place.Path))
			}
		}
	}
	return warnings
}

// keepsLive leaves out hashes and certificates, which may have to go back with what they were made from.
func (s *succession) keepsLive(place Place) bool {
	isMadeFromOthers := s.earlier.shape() == hashShape || s.earlier.shape() == certificateShape
	return s.key != "" && s.today.hasPlace(place.is) && s.earlier.isAllOf(place) && !isMadeFromOthers && (!place.Transformed || len(place.Derived) == 1)
}

func sha256Of(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// pairs lists each earlier text in a place with today's for it.
func (s *succession) pairs(place Place) [][2]string {
	if s.earlier.Content == s.today.Content {
		return nil
	}
	pairs := s.formPairs(place.Form)
	derived, _ := s.derivedToday(place)
	for i, text := range derived {
		pairs = append(pairs, [2]string{place.Derived[i], text})
	}
	return slices.DeleteFunc(pairs, func(pair [2]string) bool { return pair[0] == "" || pair[1] == "" })
}

// formPairs puts the form that a place is known to have first, since a value may look the same in two of them.
func (s *succession) formPairs(first form) [][2]string {
	pairs := [][2]string{{first.of(s.earlier.Text), first.of(s.today.Text)}}
	for _, p := range partsOf("", s.earlier.Content) {
		pairs = append(pairs, [2]string{p.in(s.earlier.Content), p.in(s.today.Content)})
	}
	return slices.DeleteFunc(pairs, func(pair [2]string) bool { return pair[0] == "" || pair[1] == "" })
}

// derivedToday returns what today's value has become in a place, or in the same field of a renamed object.
func (s *succession) derivedToday(place Place) (derived []string, isKnown bool) {
	if s.earlier.Text == s.today.Text || len(place.Derived) == 0 {
		return place.Derived, true
	}
	// Where the value is only within base64, what is next to it there goes back.
	if len(place.Derived) == 1 {
		if replaced := replacer(s.formPairs(plainForm))(place.Derived[0]); replaced != place.Derived[0] {
			return []string{replaced}, true
		}
	}
	for _, other := range s.today.Places {
		if other.Path == place.Path && len(other.Derived) == len(place.Derived) && (derived == nil || other.Object == place.Object) {
			derived = other.Derived
		}
	}
	return derived, derived != nil
}

func (s *succession) canReplaceIn(place Place) bool {
	_, isKnown := s.derivedToday(place)
	return isKnown
}

// replacer replaces the first of each pair with the second, within any layers of base64. A text so short that
// it may stand anywhere by chance is replaced only where it is all that a field holds.
func replacer(pairs [][2]string) func(string) string {
	const shortest = 5
	slices.SortStableFunc(pairs, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	whole, within := map[string]string{}, []string(nil)
	for _, pair := range slices.Backward(pairs) {
		whole[pair[0]] = pair[1]
	}
	for _, pair := range pairs {
		if len(pair[0]) >= shortest {
			within = append(within, pair[0], pair[1])
		}
	}
	parts := strings.NewReplacer(within...)
	return func(text string) string {
		layers := layersOf(text)
		for depth, layer := range slices.Backward(layers) {
			replaced, isWhole := whole[layer]
			if !isWhole {
				replaced = parts.Replace(layer)
			}
			if replaced != layer {
				for range depth {
					replaced = encode(replaced)
				}
				return replaced
			}
		}
		return text
	}
}

// todaysChecksums gives pods today's checksums if a rollback changes no Secret and no ConfigMap. The earlier
// ones are of values that are gone, and would restart the pods for nothing.
func todaysChecksums(checksums []Place, restored, today *snapshot) edits {
	texts, todaysTexts := restored.all(Field.isConfiguration), today.all(Field.isConfiguration)
	for field, text := range texts {
		if todaysTexts[field] != text {
			return nil
		}
	}
	if len(texts) != len(todaysTexts) {
		return nil
	}
	changes := edits{}
	for _, place := range checksums {
		if restored.has(place.Field) && today.has(place.Field) {
			changes[place.Field] = setTo(today.text(place.Field))
		}
	}
	return changes
}
