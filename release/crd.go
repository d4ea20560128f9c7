package release

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
)

// findCRD looks for the CRD of a kind in the chart's crds/, then in the release's dependencies, and then in the
// cluster. It returns nil if there is none.
func findCRD(ctx context.Context, kind schema.GroupKind, out *render.Output, env render.Environment) (*manifest.Object, error) {
	own, err := out.CRDs()
	if err != nil {
		return nil, err
	}
	if crd, err := fit.Among(slices.Concat(own, env.Needed))(kind); err != nil || crd != nil || env.Lookup == nil {
		return crd, err
	}
	// Try the CRD's conventional name first, because a list of all CRDs runs to megabytes.
	usual, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	for _, name := range []string{usual.GroupResource().String(), ""} {
		answer, err := env.Lookup(ctx, kinds.CRD.Group+"/v1", kinds.CRD.Kind, "", name)
		if err != nil {
			return nil, err
		}
		for _, item := range slices.Concat([]any{answer}, untyped.List(answer["items"])) {
			if crd := manifest.New(untyped.Map(item)); kinds.DefinedBy(crd) == kind {
				return crd, nil
			}
		}
	}
	return nil, nil //nolint:nilnil // A kind may have no CRD.
}

// CRDs returns the CRDs that applying this output would install, from crds/ or from templates.
func (p *Prepared) CRDs(output *render.Output) ([]*manifest.Object, error) {
	objects, err := output.Objects()
	if err != nil {
		return nil, err
	}
	templated := slices.DeleteFunc(slices.Clone(objects), func(object *manifest.Object) bool {
		return object.ID().GroupKind() != kinds.CRD || object.IsHook() && p.Spec.NoHooks
	})
	if p.Spec.SkipCRDs {
		return templated, nil
	}
	crds, err := output.CRDs()
	return slices.Concat(crds, templated), err
}

// WithCRDs returns env for a cluster that also serves the kinds which the CRDs among objects define.
func WithCRDs(env render.Environment, objects []*manifest.Object) render.Environment {
	served := manifest.ServedAPIs(objects)
	if len(served) == 0 {
		return env
	}
	env.Needed = slices.Concat(env.Needed, objects)
	return withAPIVersions(env, slices.Compact(slices.Sorted(slices.Values(slices.Concat(env.APIVersions, served)))))
}
