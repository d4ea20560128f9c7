package adapt

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/scaling"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// experimenter renders one release with changed values, to learn what they do. It is read-only once it is built.
type experimenter struct {
	prepared *release.Prepared
	cases    []matrix.Case
	// singleNode and multiZone are the indexes in cases of the smallest and the largest topology. Experiments run on
	// the largest.
	singleNode, multiZone int
	// original has the release as the user gave it, rendered for each case.
	original []*rendering
	// base is the experiment that changes no value.
	base *rendering
	// values are the values that the templates read in base.
	values []value
}

func newExperimenter(ctx context.Context, prepared *release.Prepared, cases []matrix.Case) (*experimenter, error) {
	e := &experimenter{
		prepared: prepared, cases: slices.Clone(cases),
		singleNode: slices.IndexFunc(cases, func(c matrix.Case) bool { return c.Facts.Workers.Nodes == 1 }),
		multiZone:  slices.IndexFunc(cases, func(c matrix.Case) bool { return len(c.Facts.Workers.Zones) > 1 }),
	}
	if e.singleNode < 0 || e.multiZone < 0 {
		return nil, errors.New("adapting takes a case with one node and a case with several zones")
	}
	cache := &render.Cache{}
	for i := range e.cases {
		e.cases[i].Cache = cache
	}
	var err error
	e.original, err = e.renderEveryCase(ctx, nil)
	if err != nil {
		return nil, err
	}
	e.base, err = e.renderWith(ctx, nil)
	if err != nil {
		return nil, err
	}
	e.values, err = e.readValues(ctx)
	return e, err
}

// rendering is the result of one render, without its hooks.
type rendering struct {
	scaling.Release

	// changes are the changes of values that it was rendered with.
	changes    []change
	userValues map[string]any
	// crds are the CRDs of the chart and of the release's dependencies.
	crds []*manifest.Object
	// masker knows the render's secret values.
	masker *mask.Masker
}

func newRendering(ctx context.Context, prepared *release.Prepared, on matrix.Case) (*rendering, error) {
	rendered, err := matrix.Render(ctx, prepared, on)
	if err != nil {
		return nil, err
	}
	objects := slices.DeleteFunc(slices.Clone(rendered.Objects), (*manifest.Object).IsHook)
	crds := on.Needed
	if slices.ContainsFunc(objects, workload.NeedsCRD) { // Decode CRDs only if they are needed, since that is slow.
		own, err := prepared.CRDs(rendered.Output)
		if err != nil {
			return nil, err
		}
		crds = slices.Concat(own, crds)
	}
	// Malformed objects are reported by the check that follows adapt.
	set, _ := workload.ReadAll(objects, prepared.Spec.Namespace, crds...)
	return &rendering{
		Release:    scaling.Release{Set: set, Objects: objects},
		userValues: rendered.Output.UserValues,
		crds:       crds,
		masker:     mask.New(rendered.Objects, rendered.Output.Secrets...),
	}, nil
}

// replicated returns the workloads that have a replica count. The first shard of an object stands for all of them.
func (r *rendering) replicated() []*workload.Workload {
	return slices.DeleteFunc(slices.Clone(r.Set.Workloads), func(w *workload.Workload) bool { return !w.Replicated() || w != r.Set.Of(w.Object)[0] })
}

// workload returns the workload with that ID, or nil if it is not rendered.
func (r *rendering) workload(id manifest.ID) *workload.Workload {
	if i := slices.IndexFunc(r.Set.Workloads, func(w *workload.Workload) bool { return w.ID() == id }); i >= 0 {
		return r.Set.Workloads[i]
	}
	return nil
}

// replacesWorkloadsOf reports whether going from one rendering to the other would create or delete a workload, or
// change the selector or the claims of one.
func (r *rendering) replacesWorkloadsOf(other *rendering) bool {
	return !maps.Equal(r.identities(), other.identities())
}

func (r *rendering) identities() map[manifest.ID]string {
	identities := map[manifest.ID]string{}
	for _, w := range r.Set.Workloads {
		if !w.Is("Job", "Pod") {
			identities[w.ID()] = flowYAML([]any{w.Field("spec", "selector"), w.Field("spec", "volumeClaimTemplates"), w.Claims()})
		}
	}
	return identities
}

// renderWith renders the largest topology with changes on top of the user's values, so that it also learns what the
// user's keys do. It leaves out the user's fit rules, which would hide the effect of the changes.
func (e *experimenter) renderWith(ctx context.Context, changes []change) (*rendering, error) {
	prepared, err := e.prepareWith(changes)
	if err != nil {
		return nil, err
	}
	r, err := newRendering(ctx, prepared, e.cases[e.multiZone])
	if err == nil {
		r.changes = changes
	}
	return r, err
}

func (e *experimenter) prepareWith(changes []change) (*release.Prepared, error) {
	layers := []render.Layer{{Inline: e.original[e.multiZone].userValues}, {Inline: valuesOf(changes)}}
	values, err := render.ReadValues(render.ValueSources{Layers: layers, Redact: e.prepared.Spec.Redact})
	prepared := *e.prepared
	prepared.Values = values
	prepared.Spec.Fit = nil
	prepared.Spec.ValuesFrom = nil
	return &prepared, err
}

// containsSecret reports whether text has a value of a Secret in it, or the placeholder of an encrypted value.
func (r *rendering) containsSecret(text string) bool {
	return r.masker.Text(text) != text || sops.HasPlaceholder(text)
}
