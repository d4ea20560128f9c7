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

// lab renders one release with other values. It does not change once it is made.
type lab struct {
	prepared *release.Prepared
	cases    []matrix.Case
	// oneNode and zones are the positions of the smallest and the largest case. Experiments run on the largest.
	oneNode, zones int
	// before has the release as the user gave it, in each case.
	before []*view
	// base is the experiment that changes nothing.
	base *view
	// values are those that the templates read in it.
	values []value
}

func newLab(ctx context.Context, prepared *release.Prepared, cases []matrix.Case) (*lab, error) {
	l := &lab{
		prepared: prepared, cases: slices.Clone(cases),
		oneNode: slices.IndexFunc(cases, func(c matrix.Case) bool { return c.Facts.Workers.Nodes == 1 }),
		zones:   slices.IndexFunc(cases, func(c matrix.Case) bool { return len(c.Facts.Workers.Zones) > 1 }),
	}
	if l.oneNode < 0 || l.zones < 0 {
		return nil, errors.New("adapting takes a case with one node and a case with several zones")
	}
	cache := &render.Cache{}
	for i := range l.cases {
		l.cases[i].Cache = cache
	}
	var err error
	if l.before, err = l.everywhere(ctx, nil); err != nil {
		return nil, err
	}
	if l.base, err = l.try(ctx, nil); err != nil {
		return nil, err
	}
	l.values, err = l.readValues(ctx)
	return l, err
}

// view is one render, without its hooks.
type view struct {
	scaling.Release

	// changes are those of the experiment that gave it.
	changes    []change
	userValues map[string]any
	// crds are the chart's, and those of the releases that it needs.
	crds []*manifest.Object
	// masker knows the render's secret values.
	masker *mask.Masker
}

func newView(ctx context.Context, prepared *release.Prepared, on matrix.Case) (*view, error) {
	rendered, err := matrix.Render(ctx, prepared, on)
	if err != nil {
		return nil, err
	}
	objects := slices.DeleteFunc(slices.Clone(rendered.Objects), (*manifest.Object).IsHook)
	crds := on.NeededCRDs
	if slices.ContainsFunc(objects, workload.NeedsCRD) { // They can be slow to decode.
		own, err := prepared.CRDs(rendered.Output)
		if err != nil {
			return nil, err
		}
		crds = slices.Concat(own, crds)
	}
	// The final check reports what cannot be read.
	set, _ := workload.ReadAll(objects, prepared.Spec.Namespace, crds...)
	return &view{Release: scaling.Release{Set: set, Objects: objects}, userValues: rendered.Output.UserValues, crds: crds, masker: mask.New(rendered.Objects, rendered.Output.Secrets...)}, nil
}

// replicated lets an object's first shard stand for all.
func (v *view) replicated() []*workload.Workload {
	return slices.DeleteFunc(slices.Clone(v.Set.Workloads), func(w *workload.Workload) bool { return !w.Replicated() || w != v.Set.Of(w.Object)[0] })
}

// workload returns nil for one that is not rendered.
func (v *view) workload(id manifest.ID) *workload.Workload {
	if i := slices.IndexFunc(v.Set.Workloads, func(w *workload.Workload) bool { return w.ID() == id }); i >= 0 {
		return v.Set.Workloads[i]
	}
	return nil
}

// replaces reports whether going from one view to the other would create or delete a workload, or change what a
// running one may not: its selector and its claims.
func (v *view) replaces(other *view) bool {
	return !maps.Equal(v.identities(), other.identities())
}

func (v *view) identities() map[manifest.ID]string {
	identities := map[manifest.ID]string{}
	for _, w := range v.Set.Workloads {
		if !w.Is("Job", "Pod") {
			identities[w.ID()] = flow([]any{w.Field("spec", "selector"), w.Field("spec", "volumeClaimTemplates"), w.Claims()})
		}
	}
	return identities
}

// try renders with changes over the user's values, so that it also learns what those do. It leaves out their fit
// rules, which would hide it.
func (l *lab) try(ctx context.Context, changes []change) (*view, error) {
	prepared, err := l.changed(changes)
	if err != nil {
		return nil, err
	}
	v, err := newView(ctx, prepared, l.cases[l.zones])
	if err == nil {
		v.changes = changes
	}
	return v, err
}

func (l *lab) changed(changes []change) (*release.Prepared, error) {
	layers := []render.Layer{{Inline: l.before[l.zones].userValues}, {Inline: tree(changes)}}
	values, err := render.ReadValues(render.ValueSources{Layers: layers, Redact: l.prepared.Spec.Redact})
	prepared := *l.prepared
	prepared.Values, prepared.Spec.Fit, prepared.Spec.ValuesFrom = values, nil, nil
	return &prepared, err
}

// containsSecret reports whether text has a value of a Secret in it, or the placeholder of an encrypted value.
func (v *view) containsSecret(text string) bool {
	return v.masker.Text(text) != text || sops.HasPlaceholder(text)
}
