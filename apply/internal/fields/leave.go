package fields

import (
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// Leave returns want without the fields at the JSON pointers, in which * stands for every item or key, and the paths
// of what it has left out. known holds the fields of all managers.
func Leave(want, live *manifest.Object, known *fieldpath.Set, pointers []string) (*manifest.Object, []fieldpath.Path) {
	rest := want.Clone()
	var left []fieldpath.Path
	for _, pointer := range pointers {
		leave(rest.Object, live.Object, node{below: known}, manifest.Segments(pointer), nil, func(path fieldpath.Path) {
			left = append(left, path)
		})
	}
	return rest, left
}

// leave follows a pointer through want and live together, and removes from want what it points at. Part
// of an atomic value cannot be left out, so there the live value is sent back.
func leave(want, live any, owned node, pointer []string, path fieldpath.Path, left func(fieldpath.Path)) {
	segment, rest := pointer[0], pointer[1:]
	for i, current := range untyped.List(live) {
		if segment != "*" && segment != strconv.Itoa(i) {
			continue
		}
		element, keyed := owned.elementFor(current)
		j := i
		if keyed {
			j = indexOf(untyped.List(want), element)
		}
		switch {
		case j < 0 || j >= len(untyped.List(want)):
		case len(rest) == 0:
			untyped.List(want)[j] = runtime.DeepCopyJSONValue(current)
		case keyed:
			leave(untyped.List(want)[j], current, owned.at(element), rest, append(path.Copy(), element), left)
		default:
			leave(untyped.List(want)[j], current, node{member: true}, rest, nil, left)
		}
	}

	keys := sets.KeySet(untyped.Map(live)).Union(sets.KeySet(untyped.Map(want)))
	for key := range keys {
		if segment != "*" && segment != key {
			continue
		}
		current, below := untyped.Map(live)[key], append(path.Copy(), fieldpath.FieldNameElement(key))
		switch {
		case len(rest) > 0 && owned.atomic():
			leave(untyped.Map(want)[key], current, owned, rest, nil, left)
		case len(rest) > 0:
			leave(untyped.Map(want)[key], current, owned.field(key), rest, below, left)
		case !owned.atomic():
			delete(untyped.Map(want), key)
			left(below)
		case current == nil:
			delete(untyped.Map(want), key)
		case untyped.Map(want) != nil:
			untyped.Map(want)[key] = runtime.DeepCopyJSONValue(current)
		}
	}
}
