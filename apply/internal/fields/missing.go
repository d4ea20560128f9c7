package fields

import (
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/base/untyped"
)

// Difference is a place where an apiserver has not stored what it was sent. The items of a list count as one place.
type Difference struct {
	Steps []string
	// Sent are the values there. Stored is empty if the place is gone.
	Sent, Stored []any
}

// Unstored lists the outermost places that are gone, and the strings that have changed.
func Unstored(sent, stored map[string]any) []Difference {
	return unstored(nil, []any{sent}, []any{stored})
}

func unstored(steps []string, sent, stored []any) (differences []Difference) {
	if len(stored) == 0 {
		return []Difference{{Steps: slices.Clone(steps), Sent: sent}}
	}
	if text, isText := sent[0].(string); isText {
		if kept, _ := stored[0].(string); kept != text {
			return []Difference{{slices.Clone(steps), sent, stored}}
		}
		return nil
	}
	asked, kept := byKey(sent), byKey(stored)
	for _, key := range slices.Sorted(maps.Keys(asked)) {
		differences = append(differences, unstored(append(steps, key), asked[key], kept[key])...)
	}
	return differences
}

// byKey gathers the fields of maps, also of those in lists.
func byKey(values []any) (children map[string][]any) {
	for _, value := range values {
		items := untyped.List(value)
		if items == nil {
			items = []any{value}
		}
		for _, item := range items {
			for key, child := range untyped.Map(item) {
				if children == nil {
					children = map[string][]any{}
				}
				children[key] = append(children[key], child)
			}
		}
	}
	return children
}
