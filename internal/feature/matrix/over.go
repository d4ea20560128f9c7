package matrix

import (
	"cmp"
	"context"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// RenderOver renders a case in which the templates' lookup finds the installed objects, as it does on an upgrade.
func RenderOver(ctx context.Context, prepared *release.Prepared, c Case, installed []*manifest.Object) (Rendered, error) {
	upgrade := *prepared
	if c.Lookup == nil { // With no cluster, they stay left out.
		upgrade.Spec.ValuesFrom = nil
	}
	c.Lookup, c.Cache = lookupAmong(installed, prepared.Spec.Namespace, c.Lookup), nil
	return Render(ctx, &upgrade, c)
}

// lookupAmong turns to rest, which may be nil, for what the objects do not have.
func lookupAmong(objects []*manifest.Object, releaseNamespace string, rest render.Lookup) render.Lookup {
	return func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		var items []any
		for _, o := range objects {
			inNamespace := namespace == "" || namespace == cmp.Or(o.GetNamespace(), releaseNamespace)
			switch {
			case o.GetKind() != kind || o.GetAPIVersion() != apiVersion || !inNamespace:
			case name == "":
				items = append(items, o.AsStored().Object)
			case name == o.GetName():
				return o.AsStored().Object, nil
			}
		}
		switch {
		case len(items) > 0:
			return map[string]any{"items": items}, nil
		case rest != nil:
			return rest(ctx, apiVersion, kind, namespace, name)
		}
		return map[string]any{}, nil
	}
}
