package fields

import (
	"strings"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// Drop returns a copy of object without the field at a path such as .spec.containers.image, and reports whether the
// field was present. The path applies to every item of the lists along it. Keys may contain dots.
func Drop(object *manifest.Object, path string) (*manifest.Object, bool) {
	rest := object.Clone()
	return rest, drop(rest.Object, path, func(any) bool { return true })
}

// DropNull is like [Drop], but removes the field only where its value is null.
func DropNull(object *manifest.Object, path string) (*manifest.Object, bool) {
	rest := object.Clone()
	return rest, drop(rest.Object, path, func(value any) bool { return value == nil })
}

func drop(parent any, path string, matches func(value any) bool) (dropped bool) {
	for _, item := range untyped.List(parent) {
		dropped = drop(item, path, matches) || dropped
	}
	for key, value := range untyped.Map(parent) {
		rest, found := strings.CutPrefix(path, "."+key)
		if found && rest == "" && matches(value) {
			delete(untyped.Map(parent), key)
			dropped = true
		} else if found {
			dropped = drop(value, rest, matches) || dropped
		}
	}
	return dropped
}
