package reads

import (
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"helm.sh/helm/v3/pkg/chartutil"
)

// Tracker notes what one run of templates does with a chart's values. Its methods take any value, and pass over
// those that have nothing to do with the chart's. It is for one goroutine.
type Tracker struct {
	root *Tree
	// origins holds the places that each map stands for. To hold an address also keeps it from being used again.
	origins map[address][]*origin
}

type address = unsafe.Pointer

// origin is the place of a map among the values.
type origin struct{ path []string }

// NewTracker starts to watch values.
func NewTracker(values map[string]any) *Tracker {
	t := &Tracker{root: &Tree{}, origins: map[address][]*origin{}}
	t.register(values, nil)
	return t
}

// Tree returns what has been read.
func (t *Tracker) Tree() *Tree { return t.root }

func (t *Tracker) register(value any, path []string) {
	if entries, at := asMap(value); at != nil {
		t.origins[at] = append(t.origins[at], &origin{slices.Clone(path)})
		for key, item := range entries {
			t.register(item, append(path, key))
		}
	}
	items, _ := value.([]any)
	for i, item := range items {
		t.register(item, append(path, strconv.Itoa(i)))
	}
}

// asMap returns no address for what is not a map.
func asMap(value any) (map[string]any, address) {
	entries, _ := value.(map[string]any)
	if values, isValues := value.(chartutil.Values); isValues {
		entries = values
	}
	return entries, reflect.ValueOf(entries).UnsafePointer()
}

func (t *Tracker) note(value any, mark func(*Tree)) {
	_, at := asMap(value)
	for _, o := range t.origins[at] {
		mark(t.root.at(o.path))
	}
}

// Keys notes that a path of keys was followed from value, whether or not it leads anywhere.
func (t *Tracker) Keys(value any, keys ...string) {
	for i, key := range keys {
		entries, _ := asMap(value)
		t.note(value, func(tree *Tree) { tree.at(keys[i:]) })
		value = entries[key]
	}
}

// Listed notes that the keys of a map were listed or counted.
func (t *Tracker) Listed(value any) { t.note(value, func(tree *Tree) { tree.Listed = true }) }

// Tested notes that it was asked whether a map is empty.
func (t *Tracker) Tested(value any) { t.note(value, func(tree *Tree) { tree.Tested = true }) }

// Whole notes that any part of value may have been read.
func (t *Tracker) Whole(value any) { t.whole(value, map[address]bool{}) }

func (t *Tracker) whole(value any, seen map[address]bool) {
	if entries, at := asMap(value); at != nil && !seen[at] {
		seen[at] = true
		t.note(value, func(tree *Tree) { tree.Whole = true })
		// A template may have put maps from elsewhere into it.
		for _, item := range entries {
			t.whole(item, seen)
		}
	}
	for _, item := range itemsOf(value) {
		t.whole(item, seen)
	}
}

// Copied notes that a map has taken in the entries of another, so that to read it is to read that one too.
func (t *Tracker) Copied(into, from any) { t.copied(into, from, map[[2]address]bool{}) }

func (t *Tracker) copied(into, from any, seen map[[2]address]bool) {
	copies, target := asMap(into)
	entries, source := asMap(from)
	if pair := [2]address{target, source}; target != nil && source != nil && target != source && !seen[pair] {
		seen[pair] = true
		for _, o := range t.origins[source] {
			if !slices.Contains(t.origins[target], o) {
				t.origins[target] = append(t.origins[target], o)
			}
		}
		for key, item := range entries {
			t.copied(copies[key], item, seen)
		}
	}
	copiedItems, items := itemsOf(into), itemsOf(from)
	for i := range min(len(copiedItems), len(items)) {
		t.copied(copiedItems[i], items[i], seen)
	}
}

// itemsOf returns those of a list that can hold maps. Some functions make lists of other types than []any.
func itemsOf(value any) []any {
	if items, isList := value.([]any); isList {
		return items
	}
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice || list.Type().Elem().Kind() != reflect.Slice && list.Type().Elem().Kind() != reflect.Map {
		return nil
	}
	items := make([]any, list.Len())
	for i := range items {
		items[i] = list.Index(i).Interface()
	}
	return items
}
