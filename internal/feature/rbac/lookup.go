package rbac

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// lookupFor returns a lookup function that records what a release asks for. It finds nothing except the release's
// valuesFrom objects, whose content decides what the release renders.
func (d *derivation) lookupFor(r *renderedRelease) render.Lookup {
	return func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
		r.lookups = append(r.lookups, manifest.ID{Group: gvk.Group, Kind: kind, Namespace: namespace, Name: name})
		i := slices.IndexFunc(r.Spec.ValuesFrom, func(from release.ValuesReference) bool { return from.Kind == kind && from.Name == name })
		holdsValues := i >= 0 && gvk.Group == "" && namespace == r.Spec.Namespace
		if d.Cluster == nil || !holdsValues {
			return map[string]any{}, nil
		}
		object, err := d.Cluster.Dynamic.Resource(r.Spec.ValuesFrom[i].Resource()).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil { // Another release may create the object, or the caller may not have permission to read it yet.
			r.missingValuesFrom = true
			return map[string]any{}, nil
		}
		return object.Object, nil
	}
}
