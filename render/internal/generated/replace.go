package generated

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// replacements returns the edits that put today's values into an earlier revision, and whether any has changed.
func replacements(successions []*succession, rendered, live *snapshot) (_ edits, changed bool) {
	byField, everywhere := map[Field][][2]string{}, [][2]string(nil)
	changes := edits{}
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
		if s.earlier.Text != s.today.Text {
			changed, everywhere = true, append(everywhere, [2]string{sha256Of(s.earlier.Text), sha256Of(s.today.Text)})
		}
	}
	for field, pairs := range byField {
		if changes[field] == nil {
			changes[field] = replacer(pairs)
		}
	}
	if changed {
		// A pod's checksum is no place, but one of a value alone can be known.
		replace := replacer(everywhere)
		for field, text := range rendered.all(Field.isPodAnnotation) {
			if changes[field] == nil && replace(text) != text {
				changes[field] = replace
			}
		}
	}
	return changes, changed
}

// keepsLive leaves out hashes and certificates, which may have to go back with what they were made from.
func (s *succession) keepsLive(place Place) bool {
	isMadeFromOthers := s.earlier.shape() == hashShape || s.earlier.shape() == certificateShape
	return s.key != "" && s.today.hasPlace(place.is) && s.earlier.isAllOf(place) && !isMadeFromOthers
}

func sha256Of(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// pairs lists each earlier text in a place with today's for it.
func (s *succession) pairs(place Place) [][2]string {
	if s.earlier.Content == s.today.Content {
		return nil
	}
	var pairs [][2]string
	for _, p := range partsOf("", s.earlier.Content) {
		pairs = append(pairs, [2]string{p.in(s.earlier.Content), p.in(s.today.Content)})
	}
	derived, _ := s.derivedToday(place)
	for i, text := range derived {
		pairs = append(pairs, [2]string{place.Derived[i], text})
	}
	return slices.DeleteFunc(pairs, func(pair [2]string) bool { return pair[0] == "" || pair[1] == "" })
}

// derivedToday returns what today's value has become in a place, or in the same field of a renamed object.
func (s *succession) derivedToday(place Place) (derived []string, isKnown bool) {
	if s.earlier.Text == s.today.Text || len(place.Derived) == 0 {
		return place.Derived, true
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
func todaysChecksums(restored, today *snapshot) edits {
	texts, todaysTexts := restored.all(Field.isConfiguration), today.all(Field.isConfiguration)
	for field, text := range texts {
		if todaysTexts[field] != text {
			return nil
		}
	}
	if len(texts) != len(todaysTexts) {
		return nil
	}
	isChecksum := func(text string) bool { return len(text) >= 32 && strings.Trim(text, "0123456789abcdef") == "" }
	changes := edits{}
	for field, text := range restored.all(Field.isPodAnnotation) {
		if todays := today.text(field); todays != text && isChecksum(text) && isChecksum(todays) {
			changes[field] = setTo(todays)
		}
	}
	return changes
}
