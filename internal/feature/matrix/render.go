package matrix

import (
	"context"
	"fmt"
	"slices"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// Case is one cluster to render for.
type Case struct {
	Name string
	render.Environment
}

// ValuesInput returns enough of a render's input to compute the release's values in this case. It leaves out valuesFrom.
func (c Case) ValuesInput(prepared *release.Prepared) render.Input {
	spec := prepared.Spec
	return render.Input{Chart: prepared.Chart, Values: prepared.Values, Name: spec.Name, Namespace: spec.Namespace, Environment: c.Environment}
}

// Rendered is the result of a render, with the cases that lead to it.
type Rendered struct {
	Cases []Case
	// Objects includes the hooks, unless the release has noHooks. Other renders may share these objects, so they must
	// not be changed.
	Objects []*manifest.Object
	// Output is the same pointer wherever a render is reused, so it can be the key of further work on the render.
	Output *render.Output
}

// Render renders one case. Generated values and the clock are fixed, so that two renders can be compared.
func Render(ctx context.Context, prepared *release.Prepared, c Case) (Rendered, error) {
	c.Repeatable = true
	var objects []*manifest.Object
	output, err := prepared.Render(ctx, c.Environment)
	if err == nil {
		objects, err = output.Objects()
	}
	if err != nil {
		return Rendered{}, fmt.Errorf("release %s on %s: %w", prepared.Spec.Name, c.Name, err)
	}
	if prepared.Spec.NoHooks {
		objects = slices.DeleteFunc(objects, (*manifest.Object).IsHook)
	}
	return Rendered{Cases: []Case{c}, Objects: objects, Output: output}, nil
}

// RenderOver renders a case as an upgrade would: the templates' lookup finds the installed objects.
func RenderOver(ctx context.Context, prepared *release.Prepared, c Case, installed []*manifest.Object) (Rendered, error) {
	upgrade := *prepared
	if c.Lookup == nil {
		// The first render had no cluster to read valuesFrom from, and this one must have the same values.
		upgrade.Spec.ValuesFrom = nil
	}
	c.Lookup = LookupAmong(installed, prepared.Spec.Namespace, c.Lookup)
	return Render(ctx, &upgrade, c)
}
