// Package reads records which values a chart's templates read while they run.
//
// A [Tracker] recognizes each map in the values by its address. So it does not matter how a template got hold of a map:
// through include, with, a variable or tpl. The result is a [Tree] with the same shape as the values. When in doubt, a
// value counts as read.
package reads

import (
	"iter"
	"maps"
	"slices"
)

// Tree records how one value, and the values below it, were read. The key of a list item is its index. The tree also
// has keys that were asked for but do not exist. A nil Tree means that the value was never asked for.
type Tree struct {
	// Whole is set if the value may have been read entirely, as by toYaml.
	Whole bool
	// Listed is set if its keys were listed or counted, as by range or len.
	Listed bool
	// Tested is set if a template tested whether it is empty, as with if or default.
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

// Keys lists the keys that were asked for, sorted.
func (t *Tree) Keys() []string {
	if t == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(t.children))
}

// All visits every path below t in sorted order, parents before their children.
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

// Union returns a tree with the reads of both.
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

// at returns the subtree at a path. It creates the subtree if necessary, which marks the path as asked for.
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
