package fields

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/topoform/topoform/internal/base/untyped"
)

// AppendedItem is an item that someone else has added to an atomic list, or to a list inside an atomic map.
type AppendedItem struct {
	// key is the map key of the list, if the atomic value is a map.
	key  string
	item any
	// ID is a hash of the item and its path, so it can be stored without revealing the item.
	ID string
}

// ExtraItems returns the live list items that match no wanted item. It only considers items that are objects, because a
// list of scalars, such as a container's args, only makes sense as a whole.
func (f Field) ExtraItems() []AppendedItem {
	var found []AppendedItem
	lists, wanted := listsIn(f.Live), listsIn(f.Want)
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		for _, item := range lists[key] {
			if untyped.Map(item) != nil && !matchesAny(item, wanted[key]) {
				encoded, _ := json.Marshal(item) // It was read from JSON.
				found = append(found, AppendedItem{key, item, Digest([]byte(f.Path.String()), []byte(key), encoded)})
			}
		}
	}
	return found
}

// ItemsAppendedTo returns the extra items that were added to last, the previously applied value. It returns nil if an
// item of last is missing, because the list was then edited rather than appended to.
func (f Field) ItemsAppendedTo(last any) []AppendedItem {
	lists, before := listsIn(f.Live), listsIn(last)
	for key, items := range before {
		for _, item := range items {
			if !slices.ContainsFunc(lists[key], func(live any) bool { return Satisfies(live, item) }) {
				return nil
			}
		}
	}
	return slices.DeleteFunc(f.ExtraItems(), func(a AppendedItem) bool { return matchesAny(a.item, before[a.key]) })
}

// WithItems returns the wanted value with the items appended.
func (f Field) WithItems(appended []AppendedItem) any {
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

// LiveEquals reports whether the live value equals value, ignoring defaults and the order of list items.
func (f Field) LiveEquals(value any) bool {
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

// Satisfies reports whether live could be the result of applying want, ignoring defaults and the order of list items.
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
		// The apiserver omits empty strings.
		return live == want || live == nil && want == ""
	}
}
