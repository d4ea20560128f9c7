package matrix

import (
	"cmp"
	"context"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// LookupAmong returns a lookup that reads objects in place of a cluster. For anything else it asks fallback, unless
// that is nil. An object without a namespace is found in the release's namespace, and also when no namespace is given,
// since its kind may be cluster-scoped.
func LookupAmong(objects []*manifest.Object, releaseNamespace string, fallback render.Lookup) render.Lookup {
	return func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		items := []any{}
		for _, o := range objects {
			inNamespace := namespace == "" || namespace == cmp.Or(o.GetNamespace(), releaseNamespace)
			if o.GetKind() != kind || o.GetAPIVersion() != apiVersion || !inNamespace {
				continue
			}
			if name == "" {
				items = append(items, o.AsStored().Object)
			} else if name == o.GetName() {
				return o.AsStored().Object, nil
			}
		}
		switch {
		case len(items) == 0 && fallback != nil:
			return fallback(ctx, apiVersion, kind, namespace, name)
		case name != "":
			return map[string]any{}, nil
		}
		return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "items": items}, nil
	}
}
