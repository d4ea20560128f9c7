package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// ApplyOptions are what an operator knows beyond the release's spec.
type ApplyOptions struct {
	// Facts are used as they are. When nil, they are found as [Spec.Topology] says.
	Facts *topology.Facts
	// Leave lists objects whose drift is not repaired this time.
	Leave []manifest.ID
	// Written, if set, is called once the objects are written, before any resize or wait.
	Written func(apply.Inventory)
}

// proposal is the pipeline from a prepared release to a plan. Apply executes it, and Diff prints it.
type proposal struct {
	*run
	prepared *Prepared
	options  ApplyOptions
	preview  bool

	env     render.Environment
	lookups *lookups
	survey  func() (*apply.Survey, error)

	// next is the record as the plan would leave it.
	next    *record
	output  *render.Output
	desired *apply.Desired
	// withCRDs is the first output that had the present files in crds/.
	withCRDs *render.Output
	// plan stays nil where the hashes of the inputs and the objects show that there is nothing to do.
	plan *apply.Plan
	// baseline is the content of an adopted Helm release, which becomes the revision before ours.
	baseline    *content
	fromHelm    bool
	approximate bool
}

func (r *run) propose(ctx context.Context, prepared *Prepared, options ApplyOptions, preview bool) (*proposal, error) {
	p := &proposal{run: r, prepared: prepared, options: options, preview: preview, lookups: r.newLookups(), next: r.saved.draft()}
	p.survey = sync.OnceValues(func() (*apply.Survey, error) { return r.applier.Survey(ctx, r.saved.Inventory) })
	go parallel.Catch(func() error { _, err := p.survey(); return err }) //nolint:errcheck // The cluster is read while the chart is rendered. Who needs the result gets the error.
	if err := p.learnEnvironment(ctx); err != nil {
		return nil, err
	}
	if settled, err := p.settled(ctx); settled || err != nil {
		return p, err
	}

	var err error
	if p.env.Generated, err = r.generated(ctx); err != nil {
		return nil, err
	}
	if p.fromHelm, err = p.adoptHelm(ctx); err == nil && !p.fromHelm {
		err = p.renderRevision(ctx)
	}
	if err == nil {
		err = p.makePlan(ctx)
	}
	if err == nil && !p.next.Installed && p.plan.Adopts() {
		// Loose objects turn out to be running already, so this is no install.
		p.next = r.saved.draft()
		p.next.Installed = true
		if err = p.renderRevision(ctx); err == nil {
			err = p.makePlan(ctx)
		}
	}
	return p, err
}

func (p *proposal) learnEnvironment(ctx context.Context) (err error) {
	facts := p.options.Facts
	if p.prepared.Needs() == topology.NeedNothing {
		facts = nil
	} else if facts == nil {
		if facts, p.approximate, err = p.facts(ctx, p.prepared, p.preview); err != nil {
			return err
		}
	}
	p.env = render.Environment{
		Helm: cmp.Or(p.prepared.Spec.Helm, p.saved.helm()), Facts: facts, KubeVersion: p.api.Version, APIVersions: p.apiVersions(), Live: true,
		Lookup: p.lookups.lookup, Read: p.lookups.read, Now: p.started,
		LiveValues: render.Upgrading, Regenerate: p.prepared.Spec.Regenerate,
	}
	// With no record, the objects may be there all the same: it may have been lost.
	if p.prepared.Spec.Adopt && !p.saved.Installed || p.saved.current() == nil && p.saved.Generated.IsZero() {
		p.env.LiveValues = render.Adopting
	}
	return nil
}

// settled reports whether the last apply finished, and neither an input nor an object has changed since.
func (p *proposal) settled(ctx context.Context) (bool, error) {
	spec, current := p.prepared.Spec, p.saved.current()
	asksForMore := len(spec.Regenerate) > 0 || slices.ContainsFunc(p.saved.Inventory, func(entry apply.Entry) bool {
		return entry.Role == apply.Kept && spec.AllowDelete.Matches(entry.ID) || entry.Role == apply.Borrowed && spec.Adopt
	})
	if current == nil || current.State != Deployed || !current.Stored || p.saved.locked() || asksForMore || p.changesOperator() ||
		!p.saved.Inputs.hold(ctx, inputsDigest(p.prepared, p.env), p.started, p.lookups) {
		return false, nil
	}
	survey, err := p.survey()
	return err == nil && survey.Settled(p.started), err
}

// renderRevision renders the chart as of the current revision, and only if that gives something else, as
// of the next. So the revision and the time never cause a change by themselves.
func (p *proposal) renderRevision(ctx context.Context) error {
	next := render.ReleaseInfo{Revision: p.next.nextNumber(), Upgrade: p.next.Installed, Time: p.started.Truncate(time.Second)}
	current := p.next.current()
	switch {
	case current == nil || p.render(ctx, current.Release) != nil:
		return p.render(ctx, next)
	case p.desired.Digest() == current.Digest:
		return nil
	case p.output.UsesRelease:
		return p.render(ctx, next)
	default:
		p.env.Release = next // It would render the same.
		return nil
	}
}

func (p *proposal) render(ctx context.Context, info render.ReleaseInfo) error {
	p.env.Release = info
	output, desired, err := p.renderIn(ctx, p.env)
	if err != nil {
		return err
	}
	p.output, p.desired = output, desired
	// What one render has drawn, the next of this run keeps. One that regenerates must start afresh, or
	// its lookups would bring the old value back.
	if len(p.env.Regenerate) == 0 {
		p.env.Generated = output.Generated
	}
	return nil
}

func (p *proposal) renderIn(ctx context.Context, env render.Environment) (*render.Output, *apply.Desired, error) {
	output, err := p.prepared.Render(ctx, env)
	if err != nil {
		return nil, nil, p.applier.Masker().Error(err)
	}
	p.applier.Hide(nil, output.Generated.Secrets()...)
	objects, err := output.Objects()
	if err != nil {
		return nil, nil, p.applier.Masker().Error(err)
	}
	// Decoding crds/ can take longer than all the rest.
	if !output.SameCRDs(p.withCRDs) {
		p.withCRDs = output
	}
	crds, err := p.withCRDs.CRDs()
	if err != nil {
		return nil, nil, err
	}
	desired, err := p.applier.Desire(objects, crds)
	return output, desired, err
}

func (p *proposal) makePlan(ctx context.Context) error {
	spec, chart := p.prepared.Spec, p.prepared.Chart
	revision := Revision{
		Operation: Install, Time: p.started.UTC().Truncate(time.Second), Chart: chart.Name() + "-" + chart.Version(),
		AppVersion: chart.AppVersion(), Digest: p.desired.Digest(), Release: p.env.Release, Helm: p.env.Helm, Ignore: spec.Ignore,
	}
	if p.next.Installed {
		revision.Operation = Upgrade
	}
	p.next.propose(revision)
	p.next.Format, p.next.Generated = recordFormat, p.output.Generated
	p.next.Facts, p.next.APIVersions = storable(p.env.Facts), p.env.APIVersions
	p.next.Inputs = p.inputsOf(ctx, p.env, p.output, p.lookups)

	survey, err := p.survey()
	if err != nil {
		return err
	}
	options := p.planOptions(p.next, spec)
	options.Preview, options.Leave, options.LookedUp = p.preview, p.options.Leave, p.lookedUp(p.next.Inputs.Lookups)
	if p.plan, err = p.applier.Plan(ctx, p.desired, survey, options); err != nil {
		return refusal(ctx, err, p.preview)
	}
	return nil
}

func (p *proposal) inputsOf(ctx context.Context, env render.Environment, output *render.Output, made *lookups) inputs {
	return inputs{Digest: inputsDigest(p.prepared, env), Lookups: made.made(ctx), RenewAt: output.RenewAt, Warnings: output.Warnings}
}

// planOptions shapes the plan for the record's current revision. Hooks run only for one that is unfinished.
func (r *run) planOptions(next *record, spec Spec) apply.Options {
	current := next.current()
	options := apply.Options{
		Upgrade: next.Installed, Adopt: spec.Adopt, AllowDelete: spec.AllowDelete, Recreate: spec.Recreate,
		Ignore: current.Ignore, Now: r.started,
	}
	if current.State != Deployed && !spec.NoHooks {
		options.Before, options.After = current.hooks(current.Operation)
	}
	return options
}

// surveyAndPlan is for a run that has no chart to render while the cluster is read.
func (r *run) surveyAndPlan(ctx context.Context, desired *apply.Desired, options apply.Options) (*apply.Plan, error) {
	survey, err := r.applier.Survey(ctx, r.saved.Inventory)
	if err != nil {
		return nil, err
	}
	plan, err := r.applier.Plan(ctx, desired, survey, options)
	if err != nil {
		return nil, refusal(ctx, err, false)
	}
	return plan, nil
}

func refusal(ctx context.Context, problems error, preview bool) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case preview:
		return fmt.Errorf("apply would be refused:\n%w", problems)
	default:
		return fmt.Errorf("refused, with nothing written:\n%w", problems)
	}
}
