package golden

import (
	"cmp"
	"context"
	"fmt"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
)

// fixtures stand in for a cluster's objects when a template calls lookup.
type fixtures []*manifest.Object

func readFixtures(paths []string) (fixtures, error) {
	var all fixtures
	for _, path := range paths {
		data, err := text.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("golden.lookup: %w", err)
		}
		objects, err := manifest.Parse(path, data)
		if err != nil {
			return nil, fmt.Errorf("golden.lookup: %w", err)
		}
		all = append(all, objects...)
	}
	for i, o := range all {
		all[i] = o.AsStored()
	}
	return all, nil
}

// lookup finds a fixture that names no namespace in the release's, or with none, as its kind may have no namespaces.
func (f fixtures) lookup(releaseNamespace string) func(context.Context, string, string, string, string) (map[string]any, error) {
	return func(_ context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		items := []any{}
		for _, o := range f {
			if o.GetAPIVersion() != apiVersion || o.GetKind() != kind ||
				namespace != "" && namespace != cmp.Or(o.GetNamespace(), releaseNamespace) {
				continue
			}
			if name == "" {
				items = append(items, o.Clone().Object)
			} else if name == o.GetName() {
				return o.Clone().Object, nil
			}
		}
		if name != "" {
			return map[string]any{}, nil
		}
		return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "items": items}, nil
	}
}
