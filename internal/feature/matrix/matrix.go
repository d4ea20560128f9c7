// Package matrix renders releases for many clusters at once, offline and the same on every run.
package matrix

import (
	"context"
	"fmt"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

// Case is one cluster to render for.
type Case struct {
	Name string
	render.Environment
	// NeededCRDs are those of the releases that this one needs.
	NeededCRDs []*manifest.Object
}

// Rendered is a render, with every case that gives it.
type Rendered struct {
	Cases []Case
	// Objects has hooks unless the release leaves them out. They must not be changed.
	Objects []*manifest.Object
	Output  *render.Output
}

// Each renders the cases in parallel, with generated values pinned, and calls use concurrently. Cases
// that the release cannot tell apart are rendered once. The error is that of the first case to have one.
func Each(ctx context.Context, prepared *release.Prepared, cases []Case, use func(Rendered) error) error {
	var cache render.Cache
	return parallel.Each(alike(ctx, prepared, cases), func(group []Case) error {
		first := group[0]
		first.Cache = &cache
		rendered, err := Render(ctx, prepared, first)
		if err != nil {
			return err
		}
		rendered.Cases = group
		return use(rendered)
	})
}

// Render renders one case, with generated values pinned.
func Render(ctx context.Context, prepared *release.Prepared, c Case) (Rendered, error) {
	c.Repeatable = true
	var objects []*manifest.Object
	out, err := prepared.Render(ctx, c.Environment)
	if err == nil {
		objects, err = out.Objects()
	}
	if err != nil {
		return Rendered{}, fmt.Errorf("release %s on %s: %w", prepared.Spec.Name, c.Name, err)
	}
	if prepared.Spec.NoHooks {
		objects = slices.DeleteFunc(objects, (*manifest.Object).IsHook)
	}
	return Rendered{Cases: []Case{c}, Objects: objects, Output: out}, nil
}

// Like returns the objects as a saved manifest has them, in the two things that depend on how it was
// made: whether it has the chart's crds/, and whether it spells out the release's namespace.
func (r Rendered) Like(saved []*manifest.Object, namespace string) ([]*manifest.Object, error) {
	crds, err := r.Output.CRDs()
	if err != nil {
		return nil, err
	}
	has := map[manifest.ID]bool{}
	for _, o := range saved {
		has[o.ID()] = true
	}
	objects := slices.Clone(r.Objects)
	if slices.ContainsFunc(crds, func(o *manifest.Object) bool { return has[o.ID()] }) {
		objects = append(objects, crds...)
	}
	for i, o := range objects {
		id := o.ID()
		if has[id] || id.Namespace != "" && id.Namespace != namespace {
			continue
		}
		for _, id.Namespace = range []string{"", namespace} {
			if has[id] {
				objects[i] = o.Clone()
				objects[i].SetNamespace(id.Namespace)
			}
		}
	}
	return objects, nil
}

// alike groups the cases that give the same render. Most topologies come to the same few values.
func alike(ctx context.Context, prepared *release.Prepared, cases []Case) [][]Case {
	var groups [][]Case
	index := map[string]int{}
	readsFacts := prepared.Needs() > topology.NeedNothing
	for _, c := range cases {
		key := fmt.Sprintln(c.KubeVersion, c.Live, c.APIVersions)
		if readsFacts {
			key += computedDigest(ctx, prepared, c)
		}
		if i, known := index[key]; known {
			groups[i] = append(groups[i], c)
		} else {
			index[key], groups = len(groups), append(groups, []Case{c})
		}
	}
	return groups
}

// computedDigest falls back on the case's own name, so that rendering it reports any error.
func computedDigest(ctx context.Context, prepared *release.Prepared, c Case) string {
	spec := prepared.Spec
	digest, err := render.ComputedDigest(ctx, render.Input{Chart: prepared.Chart, Values: prepared.Values, Name: spec.Name, Namespace: spec.Namespace, Environment: c.Environment})
	if err != nil || fit.Needs(spec.Fit) > topology.NeedNothing {
		return c.Name
	}
	return digest
}
