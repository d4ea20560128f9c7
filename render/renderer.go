package render

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/documents"
	"github.com/topoform/topoform/render/internal/generated"
)

// renderer holds the state of one call of [Render]. That is usually a single pass over the chart, but keeping generated
// values in place takes a few.
type renderer struct {
	Input
	// clock is the time that now returns in templates.
	clock time.Time
	live  *liveObjects
	cache *documents.Cache
	// secrets are the values that were decrypted or read from a Secret.
	secrets []string
	plain   *plainFiles
	apis    apiRecorder
}

func newRenderer(in Input) (*renderer, error) {
	if chartutil.ValidateReleaseName(in.Name) != nil {
		return nil, fmt.Errorf("release name %q must be up to 53 lower-case letters, digits, dots and dashes", in.Name)
	}
	if err := in.Helm.Validate(); err != nil {
		return nil, err
	}
	in.Values = in.Values.orNone()
	in.Namespace = cmp.Or(in.Namespace, "default")
	plain, err := in.Chart.decrypt(in.Values.redacted)
	if err != nil {
		return nil, err
	}

	clock := time.Now()
	if in.Repeatable {
		clock = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	in.Now = cmp.Or(in.Now, clock)
	if !in.Release.Time.IsZero() {
		clock = in.Release.Time.UTC() // Otherwise the operator and a laptop would render different dates.
	}
	return &renderer{
		Input:   in,
		clock:   clock,
		live:    &liveObjects{answers: map[generated.Ref]map[string]any{}},
		cache:   &cmp.Or(in.Cache, &Cache{}).documents,
		secrets: slices.Concat(in.Values.Secrets(), plain.secrets),
		plain:   plain,
	}, nil
}

// resolverInput describes the render to package generated, which calls back for each pass that it needs.
func (r *renderer) resolverInput() generated.Input {
	in := generated.Input{
		Lookup: r.live.memoized(r.Lookup), Store: r.Generated.store, Namespace: r.Namespace, Upgrade: r.Release.Upgrade,
		LiveValues: generated.LiveValuePolicy(r.LiveValues), Regenerate: r.Regenerate, Repeatable: r.Repeatable, Now: r.Now,
	}
	in.Read = in.Lookup
	if r.Read != nil {
		in.Read = r.live.memoized(r.Read)
	}
	// A single pass gains nothing from a cache of its own.
	var cache *documents.Cache
	if r.Cache != nil || !in.RendersOnce() {
		cache = r.cache
	}
	in.Render = func(ctx context.Context, scenario generated.Scenario) (generated.Rendering, error) {
		return r.runPass(ctx, scenario, cache)
	}
	if r.PostRenderer.Command != "" {
		in.PostRender = r.postRender
	}
	return in
}

func (r *renderer) runPass(ctx context.Context, scenario generated.Scenario, cache *documents.Cache) (generated.Rendering, error) {
	p := &pass{renderer: r, scenario: scenario}
	if err := p.renderChart(ctx, cache); err != nil {
		return nil, p.maskError(err)
	}
	// Patches come after the post-renderer, so postRender applies them in that case.
	if r.PostRenderer.Command != "" {
		return p, nil
	}
	patched, err := r.patchAndSubstitute(p.documents)
	if err != nil {
		return nil, err
	}
	p.documents = patched
	return p, nil
}

// runSinglePass calls run with a pass that has fixed generated values, and no post-renderer. It is for callers that
// want to learn something about a render, and do not need its objects.
func runSinglePass(ctx context.Context, in Input, run func(context.Context, *pass) error) error {
	in.Repeatable = true
	in.PostRenderer = PostRenderer{}
	in.Generated = Generated{}
	in.LiveValues = IgnoreLive
	in.Regenerate = nil
	r, err := newRenderer(in)
	if err != nil {
		return err
	}
	resolverInput := r.resolverInput()
	resolverInput.Render = func(ctx context.Context, scenario generated.Scenario) (generated.Rendering, error) {
		p := &pass{renderer: r, scenario: scenario}
		if err := run(ctx, p); err != nil {
			return nil, p.maskError(err)
		}
		return p, nil
	}
	_, err = generated.Resolve(ctx, resolverInput)
	return err
}

func (r *renderer) postRender(ctx context.Context, rendering generated.Rendering) (*documents.Set, error) {
	set, err := rendering.Documents().PostRender(ctx, r.PostRenderer.Command, r.PostRenderer.Args)
	if err != nil {
		return nil, fmt.Errorf("post-renderer %s: %w", r.PostRenderer.Command, rendering.(*pass).masker().Error(err))
	}
	return r.patchAndSubstitute(set)
}

func (r *renderer) patchAndSubstitute(set *documents.Set) (*documents.Set, error) {
	patches := make([]documents.Patch, len(r.Patches))
	for i, patch := range r.Patches {
		patches[i] = documents.Patch(patch)
	}
	patched, err := set.Patch(patches)
	if err != nil {
		return nil, err
	}
	return patched.Substitute(r.Substitute)
}
