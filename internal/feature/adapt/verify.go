package adapt

import (
	"context"
	"reflect"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// renderEveryCase renders each case as it will be once the choices are in the template, which ranks below the user's
// values.
func (e *experimenter) renderEveryCase(ctx context.Context, choices []choice) ([]*rendering, error) {
	var rendered parallel.Once[string, *rendering]
	readsFacts := e.prepared.Needs() > topology.NeedNothing
	return parallel.Map(e.cases, func(on matrix.Case) (*rendering, error) {
		text := flowYAML(valuesOf(changesOn(on.Facts, choices)))
		inputs := text
		if readsFacts {
			inputs += on.Name
		}
		return rendered.Do(inputs, func() (*rendering, error) {
			values, err := e.prepared.Values.With([]render.StoredValues{{Name: "the computed values", Text: text}})
			if err != nil {
				return nil, err
			}
			prepared := *e.prepared
			prepared.Values = values
			return newRendering(ctx, &prepared, on)
		})
	})
}

// keepValidChoices returns the choices with which the chart renders the same workloads as before in every case, and no
// new object that an apiserver would reject. It also returns those renderings.
func (e *experimenter) keepValidChoices(ctx context.Context, choices []choice) ([]choice, []*rendering) {
	renderIfValid := func(choices []choice) []*rendering {
		renderings, err := e.renderEveryCase(ctx, choices)
		if err != nil || !slices.EqualFunc(renderings, e.original, e.interchangeable) || e.breaksObjects(renderings) {
			return nil
		}
		return renderings
	}
	if renderings := renderIfValid(choices); renderings != nil {
		return choices, renderings
	}
	var kept []choice
	renderings := e.original
	for _, c := range choices {
		more := append(slices.Clip(kept), c)
		if with := renderIfValid(more); with != nil {
			kept, renderings = more, with
		}
	}
	return kept, renderings
}

// interchangeable reports whether an upgrade could go from either rendering to the other, and keep the same workloads.
func (e *experimenter) interchangeable(a, b *rendering) bool {
	options := check.Options{Namespace: e.prepared.Spec.Namespace}
	return !a.replacesWorkloadsOf(b) && len(check.OnChange(a.Objects, b.Objects, options))+len(check.OnChange(b.Objects, a.Objects, options)) == 0
}

// breaksObjects reports whether the choices make an object invalid. A template behind a switch that is off by default
// is often out of date.
func (e *experimenter) breaksObjects(renderings []*rendering) bool {
	for _, i := range []int{e.singleNode, e.multiZone} {
		existing := e.apiserverFindings(e.original[i].objectsNotIn(renderings[i]), i)
		for _, finding := range e.apiserverFindings(renderings[i].objectsNotIn(e.original[i]), i) {
			if !slices.Contains(existing, finding) {
				return true
			}
		}
	}
	return false
}

// apiserverFindings returns the blocking findings that the apiserver itself would report, for cases[position].
func (e *experimenter) apiserverFindings(objects []*manifest.Object, position int) []check.Finding {
	facts, options := e.cases[position].Facts, check.Options{Namespace: e.prepared.Spec.Namespace}
	findings, _ := check.Run(objects, facts, options) // The check that follows adapt reports an error.
	others := check.Warnings(objects, facts, options)
	return slices.DeleteFunc(findings, func(f check.Finding) bool { return !f.Blocking || slices.Contains(others, f) })
}

// objectsNotIn returns the objects that the other rendering lacks, or has with different content.
func (r *rendering) objectsNotIn(other *rendering) []*manifest.Object {
	theirs := map[manifest.ID]map[string]any{}
	for _, o := range other.Objects {
		theirs[o.ID()] = o.Object
	}
	return slices.DeleteFunc(slices.Clone(r.Objects), func(o *manifest.Object) bool { return reflect.DeepEqual(o.Object, theirs[o.ID()]) })
}
