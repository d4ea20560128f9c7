package release

import (
	"context"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// ApplyOptions hold what a caller knows beyond the release's spec.
type ApplyOptions struct {
	// Facts are used as they are. If they are nil, they are detected or loaded as [Spec.Topology] says.
	Facts *topology.Facts
	// Leave lists objects whose drift is not repaired this time.
	Leave []manifest.ID
	// Listing describes the release file that the release comes from, if there is one.
	Listing Listing
	// Ahead is only for a diff. It holds the [Preview.Writes] of the release's dependencies, which an apply would have
	// written first.
	Ahead []*manifest.Object
	// Written, if set, is called once the objects are written, before any resize or wait.
	Written func(apply.Inventory)
}

// proposal is a plan, together with everything that it was made from. Apply executes it, and Diff prints it.
type proposal struct {
	// plan is nil if the render was skipped, because neither the inputs nor the live objects have changed.
	plan *apply.Plan
	// next is the record to store before the plan is executed.
	next     record
	rendered rendering
	survey   *apply.Survey
	// details are stored with the revision. They are nil in a rollback to a revision that has none.
	details *revisionDetails
	// testDigest is what [Revision.Tests] becomes once the revision is stored.
	testDigest string
	// runsTests is set if the success of the plan means that the chart's tests have passed.
	runsTests bool
	// recordChanges describe changes to the record that come with no change to an object.
	recordChanges []apply.Change
	// helm is set if a Helm release is being adopted.
	helm *adoption
	// approximate is set for a preview that was not allowed to probe the apiserver.
	approximate bool

	// waitForUnused returns the result of the search for unused values, which starts as soon as the chart is rendered.
	waitForUnused func() (unusedValues, error)
	// warnings and pods are the findings of [proposer.runChecks].
	warnings []string
	pods     podReport
}

// proposer turns a prepared release into a proposal: it finds the facts, renders the chart, plans, and checks the plan.
type proposer struct {
	renderer
	options ApplyOptions
	preview bool
}

func (r *run) newProposer(prepared *Prepared, options ApplyOptions, preview bool) proposer {
	own := r.withReadiness(prepared.Spec.Readiness())
	if preview {
		own.applier.Ahead = options.Ahead
	}
	return proposer{own.newRenderer(prepared), options, preview}
}

// propose works out what an apply would do. It writes nothing to the cluster.
func (p proposer) propose(ctx context.Context) (proposal, error) {
	// The live objects are read while the chart is rendered.
	waitForSurvey := async(func() (*apply.Survey, error) { return p.applier.Survey(ctx, p.saved.Inventory) })

	if err := p.CheckCluster(ctx, p.prepared.Spec.In); err != nil {
		return proposal{}, err
	}
	found, err := p.findFacts(ctx)
	if err != nil {
		return proposal{}, err
	}
	env := WithCRDs(p.environment(found.facts), p.applier.Ahead)
	if p.canSkipRender(ctx, env) {
		survey, err := waitForSurvey()
		if err != nil {
			return proposal{}, err
		}
		if survey.Settled(p.started) {
			return proposal{next: p.saved.record, approximate: found.approximate}, nil
		}
	}

	proposed, err := p.renderAndPlan(ctx, env, waitForSurvey)
	if err != nil {
		return proposal{}, err
	}
	proposed.approximate = found.approximate
	proposed, err = p.runChecks(ctx, proposed)
	if err != nil {
		return proposal{}, newRefusedError(ctx, err, p.preview)
	}
	proposed = p.withKeptFactWarnings(ctx, proposed, found)
	p.rememberIfNoOp(ctx, proposed)
	return proposed, nil
}

func (p proposer) renderAndPlan(ctx context.Context, env render.Environment, waitForSurvey func() (*apply.Survey, error)) (proposal, error) {
	generated, err := p.loadGenerated(ctx)
	if err != nil {
		return proposal{}, err
	}
	env.Generated = generated
	helm, err := p.findHelmRelease(ctx)
	if err != nil {
		return proposal{}, err
	}
	if helm != nil {
		return p.proposeAdoption(ctx, env, *helm)
	}

	proposeFrom := func(env render.Environment, from record) (proposal, error) {
		rendered, err := p.renderRevision(ctx, env, from)
		if err != nil {
			return proposal{}, err
		}
		survey, err := waitForSurvey()
		if err != nil {
			return proposal{}, err
		}
		return p.plan(ctx, from, rendered, survey)
	}
	proposed, err := proposeFrom(env, p.saved.record)
	if err != nil || p.saved.Installed || !proposed.plan.Adopts() {
		return proposed, err
	}
	// The plan adopts objects that are already running, so the chart has to be rendered as an upgrade.
	installed := p.saved.record
	installed.Installed = true
	return proposeFrom(proposed.rendered.environmentForRerender(), installed)
}

// plan proposes the rendered objects as the revision that follows those in from.
func (p proposer) plan(ctx context.Context, from record, rendered rendering, survey *apply.Survey) (proposal, error) {
	spec, tests := p.prepared.Spec, testDigest(rendered.desired)
	next := p.withRendering(ctx, from.withProposedRevision(p.newRevision(from, rendered)), rendered)
	next.Listing = p.options.Listing.toStore(next.Listing)
	current := next.current()
	waitForUnused := async(func() (unusedValues, error) { return p.findUnused(ctx, rendered, current), nil })

	options := p.planOptions(next, spec)
	options.Preview = p.preview
	options.Leave = p.options.Leave
	options.Forget = rendered.skipped
	options.LookedUp = p.lookedUpIDs(next.Inputs.Lookups)
	options.Test = spec.Test && (!current.Tested || current.Tests != tests)
	// Only a repair of drift, by this run or later by the operator, needs to know which fields are initial values.
	if rendered.mayDifferOnUpgrade() && (p.Operator != "" || len(survey.Drifted()) > 0) {
		options.AsUpgrade = p.renderAsUpgrade(ctx, rendered)
		next.Initial = next.Initial.updatedFor(rendered.desired, options.AsUpgrade)
	}
	plan, err := p.applier.Plan(ctx, rendered.desired, survey, options)
	if err != nil {
		return proposal{}, newRefusedError(ctx, err, p.preview)
	}
	next.Inventory = plan.Inventory()
	return proposal{
		plan: plan, next: next, rendered: rendered, survey: survey,
		details: rendered.details(), testDigest: tests, runsTests: spec.Test,
		recordChanges: p.recordChanges(ctx, next, rendered.desired, plan), waitForUnused: waitForUnused,
	}, nil
}

func (p proposer) newRevision(from record, rendered rendering) Revision {
	chart, operation := p.prepared.Chart, Install
	if from.Installed {
		operation = Upgrade
	}
	return Revision{
		Operation: operation, Time: p.started.UTC().Truncate(time.Second),
		Chart: chart.Name() + "-" + chart.Version(), AppVersion: chart.AppVersion(),
		Digest: rendered.desired.Digest(), Release: rendered.env.Release, Helm: rendered.env.Helm, Ignore: p.prepared.Spec.Ignore,
	}
}

// planOptions returns the options for planning the record's current revision. Hooks run only if it is unfinished.
func (r *run) planOptions(next record, spec Spec) apply.Options {
	current := next.current()
	options := apply.Options{
		Upgrade: next.Installed, Adopt: spec.Adopt, AllowDelete: spec.AllowDelete, Recreate: spec.Recreate,
		Ignore: current.Ignore, LastApplied: r.lastApplied, Now: r.started,
	}
	if current.State != Deployed && !spec.NoHooks {
		options.Before, options.After = current.pendingHookEvents(current.Operation)
	}
	return options
}

// surveyAndPlan reads the live objects and then plans. It is for commands that have no chart to render in the meantime.
func (r *run) surveyAndPlan(ctx context.Context, desired *apply.Desired, options apply.Options) (*apply.Plan, *apply.Survey, error) {
	survey, err := r.applier.Survey(ctx, r.saved.Inventory)
	if err != nil {
		return nil, nil, err
	}
	plan, err := r.applier.Plan(ctx, desired, survey, options)
	if err != nil {
		return nil, nil, newRefusedError(ctx, err, options.Preview)
	}
	return plan, survey, nil
}
