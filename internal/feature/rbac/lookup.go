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

// lookupFor notes what a release looks up, and finds only the objects of its valuesFrom. What those hold decides what
// it renders.
func (d *derivation) lookupFor(found *footprint) render.Lookup {
	return func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
		found.lookups = append(found.lookups, manifest.ID{Group: gvk.Group, Kind: kind, Namespace: namespace, Name: name})
		holdsValues := gvk.Group == "" && namespace == found.Spec.Namespace &&
			slices.ContainsFunc(found.Spec.ValuesFrom, func(from release.ValuesReference) bool { return from.Kind == kind && from.Name == name })
		if d.Cluster == nil || !holdsValues {
			return map[string]any{}, nil
		}
		object, err := d.Cluster.Dynamic.Resource(conventional(gvk).WithVersion(gvk.Version)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil { // Another release may bring it, or the right to read it may be among those that are being derived.
			found.lacksValues = true
			return map[string]any{}, nil
		}
		return object.Object, nil
	}
}
