package fields

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/topoform/topoform/internal/base/untyped"
)

// Appendix is an item that someone else has added to a list in an atomic value.
type Appendix struct {
	// key is the list's, where the value is a map.
	key  string
	item any
	// ID identifies the item and its field, and tells nothing of its content.
	ID string
}

// Unwanted lists the objects in the field's lists that match none that is wanted. Lists of scalars, such as a
// container's arguments, are one value, and have no items of their own.
func (f Field) Unwanted() []Appendix {
	var found []Appendix
	lists, wanted := listsIn(f.Live), listsIn(f.Want)
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		for _, item := range lists[key] {
			if untyped.Map(item) != nil && !matchesAny(item, wanted[key]) {
				encoded, _ := json.Marshal(item) // It was read from JSON.
				found = append(found, Appendix{key, item, Digest([]byte(f.Path.String()), []byte(key), encoded)})
			}
		}
	}
	return found
}

// AppendedTo lists the unwanted items that were added to last, the value that we applied before. If an item of
// last is gone, the lists were edited and not appended to, and there are none.
func (f Field) AppendedTo(last any) []Appendix {
	lists, before := listsIn(f.Live), listsIn(last)
	for key, items := range before {
		for _, item := range items {
			if !slices.ContainsFunc(lists[key], func(live any) bool { return Satisfies(live, item) }) {
				return nil
			}
		}
	}
	return slices.DeleteFunc(f.Unwanted(), func(a Appendix) bool { return matchesAny(a.item, before[a.key]) })
}

// With returns the wanted value with the items added.
func (f Field) With(appended []Appendix) any {
	if untyped.Map(f.Live) == nil {
		merged := slices.Clone(untyped.List(f.Want))
		for _, a := range appended {
			merged = append(merged, a.item)
		}
		return merged
	}
	merged := map[string]any{}
	maps.Copy(merged, untyped.Map(f.Want))
	for _, a := range appended {
		merged[a.key] = append(slices.Clone(untyped.List(merged[a.key])), a.item)
	}
	return merged
}

// Holds reports whether the live value is this one, but for the defaults and the order of the items in its lists.
func (f Field) Holds(value any) bool {
	for key, live := range untyped.Map(f.Live) {
		if untyped.List(live) == nil && !reflect.DeepEqual(live, untyped.Map(value)[key]) {
			return false
		}
	}
	return Satisfies(f.Live, value)
}

// listsIn returns an atomic list under the key "", or the lists in an atomic map, such as a selector's expressions.
func listsIn(value any) map[string][]any {
	lists := map[string][]any{}
	if list := untyped.List(value); list != nil {
		lists[""] = list
	}
	for key, child := range untyped.Map(value) {
		if list := untyped.List(child); list != nil {
			lists[key] = list
		}
	}
	return lists
}

func matchesAny(live any, wanted []any) bool {
	return slices.ContainsFunc(wanted, func(want any) bool { return Satisfies(live, want) })
}

// Satisfies reports whether live is what applying want gives, but for defaults and the order of items.
func Satisfies(live, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		for key, wanted := range want {
			if !Satisfies(untyped.Map(live)[key], wanted) {
				return false
			}
		}
		return true
	case []any:
		items := untyped.List(live)
		return len(items) == len(want) && !slices.ContainsFunc(want, func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return Satisfies(item, wanted) })
		})
	default:
		// The apiserver leaves out what is empty.
		return live == want || live == nil && want == ""
	}
}
