package fields

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/base/untyped"
)

// InvalidLeftovers returns the structs that the release partly owns and no longer wants, and that the apiserver has
// reported as invalid. For example, a probe is invalid once only its defaulted fields remain. blamed holds the reported
// paths without list selectors, such as spec.containers.livenessProbe.
func InvalidLeftovers(compared []Field, ours *fieldpath.Set, blamed []string) *fieldpath.Set {
	leftovers := fieldpath.NewSet()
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
			leftovers.Insert(field.Path)
		}
	}
	return leftovers
}
