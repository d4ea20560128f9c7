package fields

import (
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// OmitIgnored returns a copy of want without the fields at the JSON pointers, and the paths that it omitted. In a
// pointer, * stands for every item or key. known holds the fields of all managers.
func OmitIgnored(want, live *manifest.Object, known *fieldpath.Set, pointers []string) (*manifest.Object, []fieldpath.Path) {
	rest := want.Clone()
	var omitted []fieldpath.Path
	for _, pointer := range pointers {
		omitIgnored(rest.Object, live.Object, node{children: known}, manifest.Segments(pointer), nil, func(path fieldpath.Path) {
			omitted = append(omitted, path)
		})
	}
	return rest, omitted
}

// omitIgnored follows a pointer through want and live together, and removes its target from want. A part of an atomic
// value cannot be omitted, so there it copies the live value into want instead.
func omitIgnored(want, live any, owned node, pointer []string, path fieldpath.Path, omitted func(fieldpath.Path)) {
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
			omitIgnored(untyped.List(want)[j], current, owned.at(element), rest, append(path.Copy(), element), omitted)
		default:
			omitIgnored(untyped.List(want)[j], current, node{member: true}, rest, nil, omitted)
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
			omitIgnored(untyped.Map(want)[key], current, owned, rest, nil, omitted)
		case len(rest) > 0:
			omitIgnored(untyped.Map(want)[key], current, owned.field(key), rest, below, omitted)
		case !owned.atomic():
			delete(untyped.Map(want), key)
			omitted(below)
		case current == nil:
			delete(untyped.Map(want), key)
		case untyped.Map(want) != nil:
			untyped.Map(want)[key] = runtime.DeepCopyJSONValue(current)
		}
	}
}
