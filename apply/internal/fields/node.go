package fields

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/topoform/topoform/internal/base/untyped"
)

// node is what a field set says about one place in an object. With no schema at hand, it is also how we learn
// which lists have keys, and which values are atomic.
type node struct {
	// member is set where the place itself is in the set.
	member bool
	// below is nil where nothing inside the place is.
	below *fieldpath.Set
}

// atomic reports whether the place is owned as one value, as a scalar or an atomic list or map is.
func (n node) atomic() bool {
	return n.member && n.below == nil
}

func (n node) at(element fieldpath.PathElement) node {
	if n.below == nil {
		return node{}
	}
	below, _ := n.below.Children.Get(element)
	return node{member: n.below.Members.Has(element), below: below}
}

func (n node) field(name string) node {
	return n.at(fieldpath.FieldNameElement(name))
}

// elementFor finds the key under which the set knows an item of a list.
func (n node) elementFor(item any) (fieldpath.PathElement, bool) {
	if n.below != nil {
		for _, element := range slices.AppendSeq(slices.Collect(n.below.Members.All()), n.below.Children.All()) {
			if identifies(element, item) {
				return element, true
			}
		}
	}
	return fieldpath.PathElement{}, false
}

// identifies reports whether a path element stands for this very item of a list.
func identifies(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	if element.Key == nil {
		return false
	}
	return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		given, found := untyped.Map(item)[key.Name]
		if !found && key.Name == "protocol" { // The only key of a built-in list that has a default.
			given = "TCP"
		}
		return !value.Equals(key.Value, value.NewValueInterface(given))
	})
}

// indexOf finds the wanted item that a path element stands for, or returns -1. A CRD may default any key of a list,
// so an item that leaves out some keys and agrees on the rest is the next best match.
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
