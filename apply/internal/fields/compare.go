package fields

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// Field pairs one field of a live object with the wanted value at the same path.
type Field struct {
	Path fieldpath.Path
	Name string
	// Want is nil for a field that is not wanted.
	Live, Want any
	// Atomic is set for a value that is owned, and replaced, as a whole.
	Atomic bool

	// siblings is the wanted map at the field's parent.
	siblings map[string]any
	known    node
}

// Compare lists every field of live whose parent is also in want. It skips status, and does not descend into atomic
// values. known holds the fields of all managers.
func Compare(live, want *manifest.Object, known *fieldpath.Set) []Field {
	return slices.DeleteFunc(compare(live.Object, want.Object, node{children: known}, nil), func(field Field) bool {
		return *field.Path[0].FieldName == "status"
	})
}

func compare(live, want any, known node, path fieldpath.Path) []Field {
	var found []Field
	for _, item := range untyped.List(live) {
		if element, keyed := known.elementFor(item); keyed {
			found = append(found, compare(item, itemAt(want, element), known.at(element), append(path.Copy(), element))...)
		}
	}
	if untyped.Map(want) == nil {
		return found
	}
	for _, name := range slices.Sorted(maps.Keys(untyped.Map(live))) {
		field := Field{
			Path: append(path.Copy(), fieldpath.FieldNameElement(name)), Name: name,
			Live: untyped.Map(live)[name], Want: untyped.Map(want)[name],
			Atomic: known.field(name).atomic(), siblings: untyped.Map(want), known: known.field(name),
		}
		found = append(found, field)
		if !field.Atomic {
			found = append(found, compare(field.Live, field.Want, field.known, field.Path)...)
		}
	}
	return found
}

// Parent returns the name of the nearest enclosing field.
func (f Field) Parent() string {
	for _, element := range slices.Backward(f.Path[:len(f.Path)-1]) {
		if element.FieldName != nil {
			return *element.FieldName
		}
	}
	return ""
}

// Get returns the value at path, or nil.
func Get(object *manifest.Object, path fieldpath.Path) any {
	var value any = object.Object
	for _, element := range path {
		if element.FieldName != nil {
			value = untyped.Map(value)[*element.FieldName]
		} else {
			value = itemAt(value, element)
		}
	}
	return value
}

// Edit sets a field whose parent exists. A nil Value removes the field.
type Edit struct {
	Path  fieldpath.Path
	Value any
}

// Edited returns a copy of object with the edits made, or object itself if there are none.
func Edited(object *manifest.Object, edits ...Edit) *manifest.Object {
	if len(edits) == 0 {
		return object
	}
	edited := object.Clone()
	for _, edit := range edits {
		parent, name := parentMap(edited, edit.Path)
		if edit.Value != nil && parent != nil {
			parent[name] = runtime.DeepCopyJSONValue(edit.Value)
		}
	}
	for _, edit := range edits {
		if edit.Value == nil {
			removeField(edited, edit.Path)
		}
	}
	return edited
}

// removeField removes a field, and any parent maps that become empty, because an apply would take ownership of an empty
// map.
func removeField(object *manifest.Object, path fieldpath.Path) {
	parent, name := parentMap(object, path)
	if _, found := parent[name]; !found {
		return
	}
	delete(parent, name)
	if above := path[:len(path)-1]; len(parent) == 0 && len(above) > 0 && above[len(above)-1].FieldName != nil {
		removeField(object, above)
	}
}

func parentMap(object *manifest.Object, path fieldpath.Path) (parent map[string]any, name string) {
	last := len(path) - 1
	return untyped.Map(Get(object, path[:last])), *path[last].FieldName
}

// Unchanged returns the fields of the set that have the same value in both objects, and the list items that exist in
// before.
func Unchanged(set *fieldpath.Set, before, after *manifest.Object) *fieldpath.Set {
	unchanged := fieldpath.NewSet()
	for path := range set.All() {
		was := Get(before, path)
		isItem := path[len(path)-1].Key != nil
		if isItem && was != nil || reflect.DeepEqual(was, Get(after, path)) {
			unchanged.Insert(path.Copy())
		}
	}
	return unchanged
}

// WithoutDifferingScalars returns a copy of want without the scalars for which live has another value. It does not
// descend into lists.
func WithoutDifferingScalars(want, live *manifest.Object) *manifest.Object {
	agreeing := want.Clone()
	dropDifferingScalars(agreeing.Object, live.Object)
	return agreeing
}

func dropDifferingScalars(want, live map[string]any) {
	for key, wanted := range want {
		switch wanted := wanted.(type) {
		case map[string]any:
			dropDifferingScalars(wanted, untyped.Map(live[key]))
		case []any:
		default:
			if live[key] != nil && live[key] != wanted {
				delete(want, key)
			}
		}
	}
}
