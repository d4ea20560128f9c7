package fields

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/base/untyped"
)

// Remnants returns the structs that we had a part in and no longer want, and in which the apiserver has found a fault.
// What others own of a probe is no probe. blamed holds paths without list items, such as spec.containers.livenessProbe.
func Remnants(compared []Field, ours *fieldpath.Set, blamed []string) *fieldpath.Set {
	remnants := fieldpath.NewSet()
	for _, field := range compared {
		if field.Want != nil || field.Atomic || untyped.Map(field.Live) == nil {
			continue
		}
		var prefix strings.Builder
		for _, element := range field.Path {
			if element.FieldName != nil {
				prefix.WriteString(*element.FieldName + ".")
			}
		}
		faulty := slices.ContainsFunc(blamed, func(path string) bool { return strings.HasPrefix(path+".", prefix.String()) })
		if faulty && !Below(ours, field.Path).Empty() {
			remnants.Insert(field.Path)
		}
	}
	return remnants
}
