package release

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

// renderer renders one release for the cluster, as often as a run needs.
type renderer struct {
	*run
	prepared *Prepared
	lookups  *lookupCache
	// caches let the renders decode their common documents only once. crds/ alone can take longer than everything else.
	caches *parallel.Once[render.Helm, *render.Cache]
}

func (r *run) newRenderer(prepared *Prepared) renderer {
	return renderer{run: r, prepared: prepared, lookups: r.newLookupCache(), caches: &parallel.Once[render.Helm, *render.Cache]{}}
}

// rendering is the result of one render, together with the environment that it was given.
type rendering struct {
	env     render.Environment
	output  *render.Output
	desired *apply.Desired
	// skipped lists the objects of crds/ that are left out because of [Spec.SkipCRDs].
	skipped []manifest.ID
}

// environment returns what templates see of the cluster. The caller adds the revision and the generated values.
func (r renderer) environment(facts *topology.Facts) render.Environment {
	spec := r.prepared.Spec
	env := render.Environment{
		Helm: cmp.Or(spec.Helm, r.saved.helm()), Facts: facts, KubeVersion: r.api.Version, Live: true,
		Lookup: r.lookups.lookup, Read: r.lookups.read, Now: r.started,
		LiveValues: render.Upgrading, Regenerate: spec.Regenerate,
	}
	// If there is no record, it may have been lost while the objects are still running, so their live values are
	// adopted.
	mayHaveLostRecord := !r.saved.hasRevision() && r.saved.Generated.IsZero()
	if mayHaveLostRecord || spec.Adopt && !r.saved.Installed {
		env.LiveValues = render.Adopting
	}
	env.ChecksumKey = r.saved.ChecksumKey
	if env.ChecksumKey == "" && fit.NeedsKey(spec.Fit) {
		env.ChecksumKey = rand.Text()
	}
	return withAPIVersions(env, r.apiVersions(r.api))
}

func (r renderer) render(ctx context.Context, env render.Environment, info render.ReleaseInfo) (rendering, error) {
	env.Release = info
	env.Cache, _ = r.caches.Do(env.Helm, func() (*render.Cache, error) { return &render.Cache{}, nil })
	output, err := r.prepared.Render(ctx, env)
	if err != nil {
		return rendering{}, r.secrets.Error(err)
	}
	r.secrets.LearnValues(slices.Concat(output.Secrets, output.Generated.Secrets())...)
	objects, err := output.Objects()
	if err != nil {
		return rendering{}, r.secrets.Error(err)
	}
	crds, err := output.CRDs()
	if err != nil {
		return rendering{}, err
	}
	result := rendering{env: env, output: output}
	if r.prepared.Spec.SkipCRDs {
		for _, crd := range crds {
			id := crd.ID()
			id.Namespace = ""
			result.skipped = append(result.skipped, id)
		}
		crds = nil
	}
	result.desired, err = r.applier.Desire(objects, crds)
	return result, err
}

// details returns what is stored with a revision besides its objects.
func (r rendering) details() *revisionDetails {
	return &revisionDetails{Values: r.output.UserValues, Notes: r.output.Notes, Secrets: r.output.Secrets}
}

// environmentForRerender returns the environment for another render that keeps the values which this render has
// generated. A render with Regenerate must not keep them, or its lookups would bring the old value back.
func (r rendering) environmentForRerender() render.Environment {
	env := r.env
	if len(env.Regenerate) == 0 {
		env.Generated = r.output.Generated
	}
	return env
}

// renderRevision first renders the chart with the current revision's number and time. Only if that gives other objects
// does it render with those of the next revision. So a chart that prints .Release.Revision or the time does not change
// on every apply.
func (r renderer) renderRevision(ctx context.Context, env render.Environment, from record) (rendering, error) {
	current := from.current()
	next := render.ReleaseInfo{Revision: current.Number + 1, Upgrade: from.Installed, Time: r.started.Truncate(time.Second)}
	if !from.hasRevision() {
		return r.render(ctx, env, next)
	}
	asBefore, err := r.render(ctx, env, current.Release)
	switch {
	case err != nil:
		return r.render(ctx, env, next)
	case asBefore.desired.Digest() == current.Digest:
		return asBefore, nil
	case asBefore.output.UsesRelease:
		return r.render(ctx, asBefore.environmentForRerender(), next)
	default:
		asBefore.env.Release = next // The chart reads neither the revision nor the time.
		return asBefore, nil
	}
}

// mayDifferOnUpgrade reports whether this is the render of an install by a chart that can tell an install from an upgrade.
func (r rendering) mayDifferOnUpgrade() bool {
	return !r.env.Release.Upgrade && r.output.UsesRelease
}

// renderAsUpgrade returns the objects that an upgrade would render in place of an install's, or nil if that render fails.
func (r renderer) renderAsUpgrade(ctx context.Context, install rendering) *apply.Desired {
	info := install.env.Release
	info.Upgrade = true
	info.Revision++
	env := install.environmentForRerender()
	env.Lookup = r.lookups.read // An object that only this render looks up is not an input of the release.
	upgrade, _ := r.render(ctx, env, info)
	return upgrade.desired
}

// withRendering returns next with everything that a later run has to know about a render.
func (r renderer) withRendering(ctx context.Context, next record, rendered rendering) record {
	env, output := rendered.env, rendered.output
	next.Format = recordFormat
	next.Generated = output.Generated
	next.ChecksumKey = env.ChecksumKey
	next.Facts = storableFacts(env.Facts)
	next.APIVersions = env.APIVersions
	next.Readiness = r.prepared.Spec.Readiness()
	next.Inputs.APIs = rendered.relevantAPIs()
	next.Inputs.Digest = inputsDigest(r.prepared, env, next.Inputs.APIs)
	next.Inputs.Lookups = r.lookups.recordedLookups(ctx)
	next.Inputs.RenewAt = output.RenewAt
	next.Inputs.Warnings = output.Warnings
	return next
}
