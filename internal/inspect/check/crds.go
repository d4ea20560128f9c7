package check

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/validate"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// ClusterCRDs reads from the cluster, in parallel, the CRDs of those custom resources whose CRD is not among the
// objects. A CRD that cannot be read is left out, so that its resources are listed as not judged.
func ClusterCRDs(ctx context.Context, client *cluster.Client, api *cluster.API, objects []*manifest.Object) []*manifest.Object {
	own, wanted := validate.New(objects), sets.New[cluster.Resource]()
	for _, o := range objects {
		kind := o.GroupVersionKind().GroupKind()
		if resource, served := api.Resource(kind.WithVersion("")); served && !kinds.BuiltIn(kind) && own.CRD(kind) == nil {
			wanted.Insert(resource)
		}
	}
	crds := make([]*manifest.Object, len(wanted))
	group, ctx := parallel.WithContext(ctx)
	for i, resource := range wanted.UnsortedList() {
		group.Go(func() error {
			if crd, err := client.Definition(ctx, resource); err == nil {
				crds[i] = manifest.New(crd.Object)
			}
			return nil
		})
	}
	_ = group.Wait()
	return slices.DeleteFunc(crds, func(crd *manifest.Object) bool { return crd == nil })
}
