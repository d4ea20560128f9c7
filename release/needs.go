package release

import (
	"slices"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// WithNeeds returns those of all that are picked, or that a picked release needs, directly or not.
func WithNeeds(picked, all []Spec) []Spec {
	reached := slices.Clone(picked)
	for i := 0; i < len(reached); i++ {
		for _, needed := range reached[i].Needed(all) {
			if !slices.ContainsFunc(reached, needed.Is) {
				reached = append(reached, needed)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(spec Spec) bool { return !slices.ContainsFunc(reached, spec.Is) })
}

// IsNeeded reports whether one of specs needs s.
func (s Spec) IsNeeded(specs []Spec) bool {
	return slices.ContainsFunc(specs, func(other Spec) bool { return slices.ContainsFunc(other.Needed(specs), s.Is) })
}

// CRDs returns the definitions that applying a render of the release brings, from crds/ or from templates.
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

// WithCRDs returns env for a cluster that also serves what the CRDs among these objects define.
func WithCRDs(env render.Environment, objects []*manifest.Object) render.Environment {
	served := manifest.ServedAPIs(objects)
	if len(served) == 0 {
		return env
	}
	env.Needed = slices.Concat(env.Needed, objects)
	return withAPIVersions(env, slices.Compact(slices.Sorted(slices.Values(slices.Concat(env.APIVersions, served)))))
}
