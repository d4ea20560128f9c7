package fields

import (
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/base/untyped"
)

// Difference is a field for which the apiserver did not store what was sent. The items of a list share one Difference.
type Difference struct {
	Steps []string
	// Sent and Stored are the values of the field in all list items. Stored is empty if the field was dropped.
	Sent, Stored []any
}

// Unstored compares a request with its response. It returns the outermost fields that were dropped, and the strings
// that were changed.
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

// byKey groups the values of the given maps by key. A list stands for all its items.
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
