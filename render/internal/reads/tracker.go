package reads

import (
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"helm.sh/helm/v3/pkg/chartutil"
)

// Tracker records what one run of templates does with a chart's values. Its methods take any value, and ignore those
// that did not come from the chart's values. It is not safe for concurrent use.
type Tracker struct {
	root *Tree
	// pathsOf maps the address of each known map to its paths in the values. A map has several paths if others were
	// copied or merged into it. Holding the pointer also stops Go from reusing the address.
	pathsOf map[address][]*valuePath
}

type address = unsafe.Pointer

// valuePath is the path of a map in the values. It is a pointer's target so that paths can be compared cheaply.
type valuePath struct{ path []string }

// NewTracker registers every map in values.
func NewTracker(values map[string]any) *Tracker {
	t := &Tracker{root: &Tree{}, pathsOf: map[address][]*valuePath{}}
	t.register(values, nil)
	return t
}

// Tree returns what has been read.
func (t *Tracker) Tree() *Tree { return t.root }

func (t *Tracker) register(value any, path []string) {
	if entries, at := asMap(value); at != nil {
		t.pathsOf[at] = append(t.pathsOf[at], &valuePath{slices.Clone(path)})
		for key, item := range entries {
			t.register(item, append(path, key))
		}
	}
	items, _ := value.([]any)
	for i, item := range items {
		t.register(item, append(path, strconv.Itoa(i)))
	}
}

// asMap returns a map and its address, or nil for a value that is not a map.
func asMap(value any) (map[string]any, address) {
	entries, _ := value.(map[string]any)
	if values, isValues := value.(chartutil.Values); isValues {
		entries = values
	}
	return entries, reflect.ValueOf(entries).UnsafePointer()
}

func (t *Tracker) markPaths(value any, mark func(*Tree)) {
	_, at := asMap(value)
	for _, known := range t.pathsOf[at] {
		mark(t.root.at(known.path))
	}
}

// Keys records that a path of keys was read from value, whether or not the keys exist.
func (t *Tracker) Keys(value any, keys ...string) {
	for i, key := range keys {
		entries, _ := asMap(value)
		t.markPaths(value, func(tree *Tree) { tree.at(keys[i:]) })
		value = entries[key]
	}
}

// Listed records that the keys of a map were listed or counted.
func (t *Tracker) Listed(value any) { t.markPaths(value, func(tree *Tree) { tree.Listed = true }) }

// Tested records that a template tested whether a map is empty.
func (t *Tracker) Tested(value any) { t.markPaths(value, func(tree *Tree) { tree.Tested = true }) }

// Whole records that any part of value may have been read.
func (t *Tracker) Whole(value any) { t.markWhole(value, map[address]bool{}) }

func (t *Tracker) markWhole(value any, seen map[address]bool) {
	if entries, at := asMap(value); at != nil && !seen[at] {
		seen[at] = true
		t.markPaths(value, func(tree *Tree) { tree.Whole = true })
		// A template may have put maps from elsewhere into it.
		for _, item := range entries {
			t.markWhole(item, seen)
		}
	}
	for _, item := range itemsOf(value) {
		t.markWhole(item, seen)
	}
}

// Copied records that the entries of from were copied or merged into another map. Reading that map then counts as
// reading from as well.
func (t *Tracker) Copied(into, from any) { t.linkCopy(into, from, map[[2]address]bool{}) }

func (t *Tracker) linkCopy(into, from any, seen map[[2]address]bool) {
	copies, target := asMap(into)
	entries, source := asMap(from)
	pair := [2]address{target, source}
	areDistinctMaps := target != nil && source != nil && target != source
	if areDistinctMaps && !seen[pair] {
		seen[pair] = true
		for _, known := range t.pathsOf[source] {
			if !slices.Contains(t.pathsOf[target], known) {
				t.pathsOf[target] = append(t.pathsOf[target], known)
			}
		}
		for key, item := range entries {
			t.linkCopy(copies[key], item, seen)
		}
	}
	copiedItems, items := itemsOf(into), itemsOf(from)
	for i := range min(len(copiedItems), len(items)) {
		t.linkCopy(copiedItems[i], items[i], seen)
	}
}

// itemsOf returns the items of a list that may contain maps. Some functions return lists of types other than []any.
func itemsOf(value any) []any {
	if items, isList := value.([]any); isList {
		return items
	}
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		return nil
	}
	if kind := list.Type().Elem().Kind(); kind != reflect.Slice && kind != reflect.Map {
		return nil
	}
	items := make([]any, list.Len())
	for i := range items {
		items[i] = list.Index(i).Interface()
	}
	return items
}
