package matrix

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// Charts loads and parses each chart once, however many releases and environments use it. The zero value is ready.
type Charts struct {
	loaded parallel.Once[render.Source, *render.Chart]
}

// Releases are those of one environment.
type Releases struct {
	All, Picked []release.Spec
	Charts      *Charts
	// Cases returns the clusters to render a release for.
	Cases func(release.Spec) ([]Case, error)
}

// Each renders the picked releases, with no key for what is encrypted. Each sees the CRDs of those that it needs, picked
// or not, so that a release renders the same alone and with the rest. user returns what to do with each render of a
// release. Both are called concurrently.
func (r Releases) Each(ctx context.Context, user func(*release.Prepared) func(Rendered) error) error {
	e := &environment{Releases: r, user: user, reached: release.WithNeeds(r.Picked, r.All)}
	return parallel.Each(r.Picked, func(spec release.Spec) error {
		_, err := e.render(ctx, spec)
		return err
	})
}

// environment is one call of [Releases.Each].
type environment struct {
	Releases

	user     func(*release.Prepared) func(Rendered) error
	reached  []release.Spec
	rendered parallel.Once[string, installed]
}

// installed holds, for each case of a release, the CRDs that it and its needs bring.
type installed map[string][]*manifest.Object

// on returns those of a case. A release that is pinned to another topology has only its own, which stands for all.
func (i installed) on(name string) []*manifest.Object {
	if crds, found := i[name]; found {
		return crds
	}
	return i[""]
}

func (e *environment) render(ctx context.Context, spec release.Spec) (installed, error) {
	return e.rendered.Do(spec.Namespace+"/"+spec.Name, func() (installed, error) {
		cases, err := e.Cases(spec)
		if err != nil {
			return nil, err
		}
		prepared, err := e.Charts.prepare(ctx, spec)
		if err != nil {
			return nil, fmt.Errorf("release %s: %w", spec.Name, err)
		}
		for _, need := range spec.Needed(e.All) {
			brought, err := e.render(ctx, need)
			if err != nil {
				return nil, err
			}
			for i, c := range cases {
				cases[i] = c.withCRDs(brought.on(c.Name))
			}
		}
		return e.renderCases(ctx, prepared, cases)
	})
}

func (e *environment) renderCases(ctx context.Context, prepared *release.Prepared, cases []Case) (installed, error) {
	use := func(Rendered) error { return nil }
	if slices.ContainsFunc(e.Picked, prepared.Spec.Is) {
		use = e.user(prepared)
	}
	if !prepared.Spec.IsNeeded(e.reached) {
		return nil, Each(ctx, prepared, cases, use)
	}

	var mutex sync.Mutex
	brought := installed{}
	err := Each(ctx, prepared, cases, func(rendered Rendered) error {
		own, err := prepared.CRDs(rendered.Output)
		if err != nil {
			return err
		}
		mutex.Lock()
		for _, c := range rendered.Cases {
			brought[c.Name] = slices.Concat(c.NeededCRDs, own)
		}
		mutex.Unlock()
		return use(rendered)
	})
	brought[""] = brought[cases[0].Name]
	return brought, err
}

func (c *Charts) prepare(ctx context.Context, spec release.Spec) (*release.Prepared, error) {
	spec.Redact = true
	// The chart comes last, so that a mistake is reported before a download.
	prepared, err := release.PrepareWith(spec, nil)
	if err != nil {
		return nil, err
	}
	prepared.Chart, err = c.loaded.Do(spec.Source(), func() (*render.Chart, error) { return render.Load(ctx, spec.Source()) })
	return prepared, err
}

func (c Case) withCRDs(crds []*manifest.Object) Case {
	for _, crd := range crds {
		if !slices.Contains(c.NeededCRDs, crd) { // Two needs may share a third.
			c.NeededCRDs = append(slices.Clip(c.NeededCRDs), crd)
		}
	}
	c.Environment = release.WithCRDs(c.Environment, crds)
	return c
}
