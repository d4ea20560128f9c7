package generated

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/tree"
)

// editsInPlaces returns the edits that put the current values into their places in an earlier revision.
func editsInPlaces(replacements []*replacement, live *snapshot) edits {
	byField, changes := map[Field][][2]string{}, edits{}
	for _, r := range replacements {
		for _, place := range r.places {
			if pairs := r.textPairs(place); len(pairs) > 0 {
				byField[place.Field] = append(byField[place.Field], pairs...)
			}
			// A field that the chart keeps through lookup keeps its live text, even if the value cannot be read from
			// it.
			if text := live.text(place.Field); text != "" && r.keepsLive(place) {
				changes[place.Field] = setTo(text)
			}
		}
	}
	for field, pairs := range byField {
		if changes[field] == nil {
			changes[field] = newReplacer(pairs)
		}
	}
	return changes
}

// globalPairs lists the earlier texts that are too long to occur by chance, each with its current text. They are
// replaced in every field, because not every field that has them is a place. A template may have copied a value through
// lookup, summed it, or put it in a hook without a name.
func globalPairs(replacements []*replacement, live *snapshot) [][2]string {
	var pairs [][2]string
	inUse := map[string]bool{}
	for _, r := range replacements {
		inUse[r.current.Text] = true
	}
	for _, r := range replacements {
		// Skip a value that was replaced in one of its places but is still current in another.
		if r.earlier.Text != r.current.Text && !inUse[r.earlier.Text] {
			pairs = append(pairs, [2]string{sha256Of(r.earlier.Text), sha256Of(r.current.Text)})
			pairs = append(pairs, r.textPairs(r.places[0])...)
		}
		for _, place := range r.places {
			if layers := base64Layers(live.text(place.Field)); place.Transformed && r.keepsLive(place) && len(layers) > place.Layers {
				pairs = append(pairs, [2]string{place.Derived[0], layers[place.Layers]})
			}
		}
	}
	return slices.DeleteFunc(pairs, func(pair [2]string) bool {
		return len(pair[0]) < minUniqueLength || pair[1] == "" || pair[0] == pair[1]
	})
}

func replaceInAll(objects []*manifest.Object, replace func(string) string) []*manifest.Object {
	replaced := make([]*manifest.Object, len(objects))
	for i, o := range objects {
		replaced[i] = manifest.New(tree.ReplaceText(o.Object, replace).(map[string]any))
		replaced[i].Source = o.Source
	}
	return replaced
}

// staleFieldWarnings names each field that still holds text which was derived from an earlier value.
func staleFieldWarnings(replacements []*replacement, restored *snapshot) []string {
	var warnings []string
	for _, r := range replacements {
		for _, place := range r.places {
			if !r.canReplaceIn(place) && containsValue(restored.text(place.Field), place.Derived[0]) {
				warnings = append(warnings, fmt.Sprintf(
					"%s: %s is made from a generated value that has since been replaced; apply the chart to mend it", place.id(), place.Path))
			}
		}
	}
	return warnings
}

// keepsLive reports whether the live text of a place can be kept whole. Hashes and certificates are excluded, since
// they may have to be rolled back with their inputs.
func (r *replacement) keepsLive(place Place) bool {
	isMadeFromOthers := r.earlier.shape() == hashShape || r.earlier.shape() == certificateShape
	isStillUsed := r.key != "" && r.current.hasPlace(place.isAt)
	return isStillUsed && !isMadeFromOthers && r.earlier.fillsField(place) && (!place.Transformed || len(place.Derived) == 1)
}

func sha256Of(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// textPairs lists each earlier text in a place, with the current text that replaces it.
func (r *replacement) textPairs(place Place) [][2]string {
	if r.earlier.Content == r.current.Content {
		return nil
	}
	pairs := r.formPairs(place.Form)
	derived, _ := r.currentDerived(place)
	for i, text := range derived {
		pairs = append(pairs, [2]string{place.Derived[i], text})
	}
	return slices.DeleteFunc(pairs, func(pair [2]string) bool { return pair[0] == "" || pair[1] == "" })
}

// formPairs lists the earlier and the current value in every form. The given form comes first, since a value may look
// the same in two forms.
func (r *replacement) formPairs(first form) [][2]string {
	pairs := [][2]string{{first.apply(r.earlier.Text), first.apply(r.current.Text)}}
	for _, p := range variantsOf("", r.earlier.Content) {
		pairs = append(pairs, [2]string{p.textOf(r.earlier.Content), p.textOf(r.current.Content)})
	}
	return slices.DeleteFunc(pairs, func(pair [2]string) bool { return pair[0] == "" || pair[1] == "" })
}

// currentDerived returns the text that is derived from the current value in a place, or in the same field of a renamed
// object.
func (r *replacement) currentDerived(place Place) (derived []string, isKnown bool) {
	if r.earlier.Text == r.current.Text || len(place.Derived) == 0 {
		return place.Derived, true
	}
	// If the value is just encoded in base64 with other text, replace the value and keep that text as it was.
	if len(place.Derived) == 1 {
		if replaced := newReplacer(r.formPairs(plainForm))(place.Derived[0]); replaced != place.Derived[0] {
			return []string{replaced}, true
		}
	}
	for _, other := range r.current.Places {
		if other.Path == place.Path && len(other.Derived) == len(place.Derived) && (derived == nil || other.Object == place.Object) {
			derived = other.Derived
		}
	}
	return derived, derived != nil
}

func (r *replacement) canReplaceIn(place Place) bool {
	_, isKnown := r.currentDerived(place)
	return isKnown
}

// newReplacer returns a function that replaces the first text of each pair with the second, inside any layers of
// base64. A text so short that it may occur by chance is replaced only if it is the whole field.
func newReplacer(pairs [][2]string) func(string) string {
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
		layers := base64Layers(text)
		for depth, layer := range slices.Backward(layers) {
			replaced, isWhole := whole[layer]
			if !isWhole {
				replaced = parts.Replace(layer)
			}
			if replaced != layer {
				for range depth {
					replaced = encodeBase64(replaced)
				}
				return replaced
			}
		}
		return text
	}
}

// keepCurrentChecksums gives pods their current checksums if a rollback changes no Secret and no ConfigMap. The earlier
// checksums are of values that are gone, and would restart the pods for nothing.
func keepCurrentChecksums(checksums []Place, restored, current *snapshot) edits {
	if !maps.Equal(restored.textsWhere(Field.isConfiguration), current.textsWhere(Field.isConfiguration)) {
		return nil
	}
	changes := edits{}
	for _, place := range checksums {
		if restored.has(place.Field) && current.has(place.Field) {
			changes[place.Field] = setTo(current.text(place.Field))
		}
	}
	return changes
}
