package check

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/internal/validate"
	"github.com/topoform/topoform/manifest"
)

// ClusterCRDs reads the CRDs of the custom resources among objects that bring none, all at once. One that cannot be
// read is left out, so that its resources count as not judged.
func ClusterCRDs(ctx context.Context, client *cluster.Client, api *cluster.API, objects []*manifest.Object) []*manifest.Object {
	own, wanted := validate.New(objects), sets.New[string]()
	for _, o := range objects {
		kind := o.GroupVersionKind().GroupKind()
		if resource, served := api.Resource(kind.WithVersion("")); served && !kinds.BuiltIn(kind) && own.CRD(kind) == nil {
			wanted.Insert(resource.GroupResource().String())
		}
	}
	definitions := client.Dynamic.Resource(kinds.CRD.WithVersion("v1").GroupVersion().WithResource("customresourcedefinitions"))
	crds := make([]*manifest.Object, len(wanted))
	group, ctx := parallel.WithContext(ctx)
	for i, name := range sets.List(wanted) {
		group.Go(func() error {
			if crd, err := definitions.Get(ctx, name, metav1.GetOptions{}); err == nil {
				crds[i] = manifest.New(crd.Object)
			}
			return nil
		})
	}
	_ = group.Wait()
	return slices.DeleteFunc(crds, func(crd *manifest.Object) bool { return crd == nil })
}
