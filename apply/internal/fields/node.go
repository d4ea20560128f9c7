package fields

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/topoform/topoform/internal/base/untyped"
)

// node is one position in a field set. No OpenAPI schema is available here, so field sets are also the source for which
// lists have keys and which values are atomic.
type node struct {
	// member is set if the field itself is in the set.
	member bool
	// children is the part of the set below the field, or nil.
	children *fieldpath.Set
}

// atomic reports whether the field is owned as a single value, as scalars and atomic lists and maps are.
func (n node) atomic() bool {
	return n.member && n.children == nil
}

func (n node) at(element fieldpath.PathElement) node {
	if n.children == nil {
		return node{}
	}
	below, _ := n.children.Children.Get(element)
	return node{member: n.children.Members.Has(element), children: below}
}

func (n node) field(name string) node {
	return n.at(fieldpath.FieldNameElement(name))
}

// elementFor returns the path element under which the set holds a list item.
func (n node) elementFor(item any) (fieldpath.PathElement, bool) {
	if n.children != nil {
		for _, element := range slices.AppendSeq(slices.Collect(n.children.Members.All()), n.children.Children.All()) {
			if identifies(element, item) {
				return element, true
			}
		}
	}
	return fieldpath.PathElement{}, false
}

// identifies reports whether a path element selects exactly this list item.
func identifies(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	if element.Key == nil {
		return false
	}
	return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		given, found := untyped.Map(item)[key.Name]
		if !found && key.Name == "protocol" { // This is the only key of a built-in list that has a default.
			given = "TCP"
		}
		return !value.Equals(key.Value, value.NewValueInterface(given))
	})
}

// indexOf returns the index of the wanted item that a path element selects, or -1. A CRD may default any key of a list,
// so without an exact match it accepts an item that omits some keys and agrees on the others.
func indexOf(want []any, element fieldpath.PathElement) int {
	exact := slices.IndexFunc(want, func(item any) bool { return identifies(element, item) })
	if exact >= 0 || element.Key == nil {
		return exact
	}
	return slices.IndexFunc(want, func(item any) bool {
		agreed := 0
		for _, key := range *element.Key {
			given, found := untyped.Map(item)[key.Name]
			if !found && key.Name == "protocol" {
				given, found = "TCP", true
			}
			if !found {
				continue
			}
			if !value.Equals(key.Value, value.NewValueInterface(given)) {
				return false
			}
			agreed++
		}
		return agreed > 0
	})
}

func itemAt(list any, element fieldpath.PathElement) any {
	if i := indexOf(untyped.List(list), element); i >= 0 {
		return untyped.List(list)[i]
	}
	return nil
}
