package release

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// ApplyOptions are what a caller knows beyond the release's spec.
type ApplyOptions struct {
	// Facts are used as they are. When nil, they are found as [Spec.Topology] says.
	Facts *topology.Facts
	// Leave lists objects whose drift is not repaired this time.
	Leave []manifest.ID
	// Listing is that of the release's file, if it comes from one.
	Listing Listing
	// Ahead is for a diff: the [Preview.Writes] of the releases that this one needs, which an apply would have made first.
	Ahead []*manifest.Object
	// Written, if set, is called once the objects are written, before any resize or wait.
	Written func(apply.Inventory)
}

// proposal is a plan, with all that it was made from. Apply executes it, and Diff prints it.
type proposal struct {
	// plan is nil where the hashes of the inputs and the objects show that there is nothing to do.
	plan *apply.Plan
	// next is the record as it is to be stored before the plan is executed.
	next     record
	rendered rendering
	survey   *apply.Survey
	// recordChanges are the changes to the record that no change to an object implies.
	recordChanges []apply.Change
	// unused are the warnings about values that nothing reads.
	unused []string
	// details are those of the revision that a rollback goes back to.
	details *revisionDetails
	// helm is set where a Helm release is adopted.
	helm *adoption
	// approximate is set for a preview that could not probe.
	approximate bool
}

// proposer is the pipeline from a prepared release to a proposal: facts, environment, render, plan.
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

func (p proposer) propose(ctx context.Context) (proposal, error) {
	survey := sync.OnceValues(func() (*apply.Survey, error) { return p.applier.Survey(ctx, p.saved.Inventory) })
	go parallel.Catch(func() error { _, err := survey(); return err }) //nolint:errcheck // The cluster is read while the chart is rendered. Who needs the result gets the error.

	if err := p.CheckCluster(ctx, p.prepared.Spec.In); err != nil {
		return proposal{}, err
	}
	facts, approximate, err := p.findFacts(ctx)
	if err == nil {
		facts, err = p.probeAskedFields(ctx, facts, p.prepared)
	}
	if err != nil {
		return proposal{}, err
	}
	env := WithCRDs(p.environment(facts), p.applier.Ahead)
	if p.inputsHold(ctx, env) {
		surveyed, err := survey()
		if err != nil || surveyed.Settled(p.started) {
			return proposal{next: p.saved.record, approximate: approximate}, err
		}
	}
	if env.Generated, err = p.loadGenerated(ctx); err != nil {
		return proposal{}, err
	}
	result, err := p.renderAndPlan(ctx, env, survey)
	result.approximate = approximate
	return result, err
}

func (p proposer) findFacts(ctx context.Context) (facts *topology.Facts, approximate bool, err error) {
	switch {
	case p.prepared.Needs() == topology.NeedNothing:
		return nil, false, nil
	case p.options.Facts != nil:
		return p.options.Facts, false, nil
	default:
		return p.detectOrRecallFacts(ctx, p.prepared, p.preview)
	}
}

// inputsHold reports whether the last apply finished, and nothing that it was made from has changed since.
func (p proposer) inputsHold(ctx context.Context, env render.Environment) bool {
	spec, current := p.prepared.Spec, p.saved.current()
	asksForMore := len(spec.Regenerate) > 0 || spec.Test && !current.Tested || slices.ContainsFunc(p.saved.Inventory, func(entry apply.Entry) bool {
		return entry.Role == apply.Kept && spec.AllowDelete.Matches(entry.ID) || entry.Role == apply.Borrowed && spec.Adopt
	})
	return current.State == Deployed && current.Stored && !asksForMore && !p.mustTakeLock() &&
		p.saved.Inputs.hold(ctx, inputsDigest(p.prepared, env), p.started, p.lookups)
}

func (p proposer) renderAndPlan(ctx context.Context, env render.Environment, survey func() (*apply.Survey, error)) (proposal, error) {
	helm, err := p.findHelmRelease(ctx)
	if err != nil {
		return proposal{}, err
	} else if helm != nil {
		return p.proposeAdoption(ctx, env, *helm)
	}

	proposeFrom := func(env render.Environment, from record) (proposal, error) {
		rendered, err := p.renderRevision(ctx, env, from)
		if err != nil {
			return proposal{}, err
		}
		surveyed, err := survey()
		if err != nil {
			return proposal{}, err
		}
		return p.plan(ctx, from, rendered, surveyed)
	}
	result, err := proposeFrom(env, p.saved.record)
	if err != nil || p.saved.Installed || !result.plan.Adopts() {
		return result, err
	}
	// Loose objects turn out to be running already, so this is no install.
	running := p.saved.record
	running.Installed = true
	return proposeFrom(result.rendered.environmentForRerender(), running)
}

// plan proposes what was rendered as the revision after those in from.
func (p proposer) plan(ctx context.Context, from record, rendered rendering, survey *apply.Survey) (proposal, error) {
	spec, chart := p.prepared.Spec, p.prepared.Chart
	revision := Revision{
		Operation: Install, Time: p.started.UTC().Truncate(time.Second), Chart: chart.Name() + "-" + chart.Version(),
		AppVersion: chart.AppVersion(), Digest: rendered.desired.Digest(), Release: rendered.env.Release, Helm: rendered.env.Helm, Ignore: spec.Ignore,
	}
	if from.Installed {
		revision.Operation = Upgrade
	}
	next := p.withRendering(ctx, from.withProposedRevision(revision), rendered)
	findUnused := p.findUnused(ctx, rendered, next)
	next.Listing = p.options.Listing.toStore(next.Listing)

	options := p.planOptions(next, spec)
	options.Preview, options.Leave, options.Forget = p.preview, p.options.Leave, rendered.skipped
	options.LookedUp = p.lookedUpIDs(next.Inputs.Lookups)
	options.Test = spec.Test && (!next.current().Tested || next.current().Tests != testDigest(rendered.desired))
	if len(survey.Drifted()) > 0 || p.Operator != "" {
		options.AsUpgrade = p.renderAsUpgrade(ctx, rendered)
		next.Initial = next.Initial.updatedFor(rendered.desired, options.AsUpgrade)
	}
	plan, err := p.applier.Plan(ctx, rendered.desired, survey, options)
	unused := findUnused()
	next.Inputs.Unused = unused.paths
	if err == nil {
		err = p.validate(ctx, plan)
	}
	if err == nil {
		next.Inventory = plan.Inventory()
		err = checkRecordSize(next)
	}
	if err != nil {
		return proposal{}, newRefusedError(ctx, err, p.preview)
	}
	return proposal{
		plan: plan, next: next, rendered: rendered, survey: survey, unused: unused.warnings,
		recordChanges: p.recordChanges(ctx, next, rendered.desired, plan),
	}, nil
}

// planOptions shapes the plan for the record's current revision. Hooks run only for one that is unfinished.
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

// surveyAndPlan is for a run that has no chart to render while the cluster is read.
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

// showWarnings reports the render's, and for a new revision what would block a drain or a rollout.
func (p proposer) showWarnings(proposed proposal) {
	for _, warning := range slices.Concat(proposed.next.Inputs.Warnings, proposed.unused) {
		p.warn(warning)
	}
	if proposed.next.current().State != Deployed {
		for _, finding := range check.Warnings(proposed.rendered.desired.Objects(), proposed.rendered.env.Facts, p.prepared.Spec.checkOptions()) {
			p.warn(fmt.Sprintf("%s: %s (%s); fix: %s", finding.Object, finding.Message, finding.Rule, finding.Fix))
		}
	}
}

func (s Spec) checkOptions() check.Options {
	return check.Options{Namespace: s.Namespace, Waivers: s.Waive}
}
