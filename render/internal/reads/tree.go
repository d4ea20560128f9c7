// Package reads finds out which values templates read, by watching them run.
//
// A [Tracker] knows each map of a chart's values by its address. So it does not matter how a template came by the
// map: through include, with, a variable or tpl. What the templates did is kept as a [Tree]. Wherever the two cannot
// tell, a value counts as read.
package reads

import (
	"iter"
	"maps"
	"slices"
)

// Tree is what was done with one value, and with those below it. The key of a list's item is its index. It also has
// the keys that were asked for and do not exist. A nil Tree is a value that was never asked for.
type Tree struct {
	// Whole is set if all of it may have been read, as by toYaml.
	Whole bool
	// Listed is set if its keys were, as by range or len.
	Listed bool
	// Tested is set if it was asked whether it is empty.
	Tested bool

	children map[string]*Tree
}

// Child returns nil for a key that was never asked for.
func (t *Tree) Child(key string) *Tree {
	if t == nil {
		return nil
	}
	return t.children[key]
}

// Keys lists those that were asked for, sorted.
func (t *Tree) Keys() []string {
	if t == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(t.children))
}

// All visits every key below t, in order, each before those below it.
func (t *Tree) All() iter.Seq2[[]string, *Tree] {
	return func(yield func([]string, *Tree) bool) { t.visit(nil, yield) }
}

func (t *Tree) visit(path []string, yield func([]string, *Tree) bool) bool {
	for _, key := range t.Keys() {
		below := append(slices.Clip(path), key)
		if !yield(below, t.children[key]) || !t.children[key].visit(below, yield) {
			return false
		}
	}
	return true
}

// Union returns what was done in either tree.
func Union(a, b *Tree) *Tree {
	if a == nil {
		return b
	} else if b == nil {
		return a
	}
	union := &Tree{Whole: a.Whole || b.Whole, Listed: a.Listed || b.Listed, Tested: a.Tested || b.Tested, children: map[string]*Tree{}}
	for _, key := range slices.Concat(a.Keys(), b.Keys()) {
		if union.children[key] == nil {
			union.children[key] = Union(a.Child(key), b.Child(key))
		}
	}
	return union
}

// at returns the tree at a path, which has thereby been asked for.
func (t *Tree) at(path []string) *Tree {
	for _, key := range path {
		if t.children == nil {
			t.children = map[string]*Tree{}
		}
		if t.children[key] == nil {
			t.children[key] = &Tree{}
		}
		t = t.children[key]
	}
	return t
}
