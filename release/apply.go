package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/check"
	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// ErrRolledBack is part of the error of an atomic apply that has failed and was undone.
var ErrRolledBack = errors.New("rolled back")

// Apply renders a release for the cluster, applies it, waits if its spec says so, and prunes. With nothing
// to change it writes nothing. Once anything was written there is a Result, also beside an error.
func (r *Runner) Apply(ctx context.Context, prepared *Prepared, options ApplyOptions) (*Result, error) {
	spec := prepared.Spec
	var first bool
	result, err := r.write(ctx, spec.Namespace, spec.Name, spec.Deadline(), func(ctx context.Context, run *run) (*Result, error) {
		if run.saved.Suspended && r.Operator != "" {
			return nil, ErrSuspended
		}
		proposal, err := run.propose(ctx, prepared, options, false)
		if err != nil {
			return nil, err
		}
		first = run.saved.current() == nil && !proposal.next.Installed
		return proposal.apply(ctx)
	})
	if err != nil && spec.Atomic && result != nil && result.Upgraded && ctx.Err() == nil {
		err = errors.Join(err, r.undo(ctx, spec, result.Revision, first))
	}
	return result, err
}

func (p *proposal) apply(ctx context.Context) (*Result, error) {
	spec := p.prepared.Spec
	p.showWarnings()
	if p.plan == nil {
		if p.options.Written != nil {
			p.options.Written(p.saved.Inventory)
		}
		if spec.Waits() {
			return p.result(p.saved.record), p.applier.Wait(ctx, p.saved.Inventory)
		}
		return p.result(p.saved.record), nil
	}

	if err := p.storeBaseline(ctx); err != nil {
		return nil, err
	}
	result, err := p.rollOut(ctx, rollout{
		next: p.next, plan: p.plan, desired: p.desired,
		execution:       apply.Execution{Wait: spec.Waits(), Written: p.options.Written},
		createNamespace: spec.CreateNamespace, finish: p.settleInputs,
	})
	if p.fromHelm && result != nil {
		p.report(spec.Name, apply.Event{Message: p.retireHelm()})
	}
	if err == nil && result.Upgraded {
		result.Notes = p.applier.Masker().Text(p.output.Notes)
	}
	return result, err
}

// showWarnings reports the render's, and for a new revision what would block a drain or a rollout.
func (p *proposal) showWarnings() {
	for _, warning := range p.next.Inputs.Warnings {
		p.warn(warning)
	}
	if p.next.current().State != Deployed {
		for _, finding := range check.Warnings(p.desired.Objects(), p.env.Facts, p.prepared.Spec.checkOptions()) {
			p.warn(fmt.Sprintf("%s: %s (%s); fix: %s", finding.Object, finding.Message, finding.Rule, finding.Fix))
		}
	}
}

// settleInputs allows for an apply that has changed its own inputs: a Secret that the chart looks up now
// exists, or its CRDs are served. If the chart renders the same for that, the next apply need not render.
// Failing here costs that apply some time, and nothing else.
func (p *proposal) settleInputs(ctx context.Context) {
	if p.next.Inputs.Digest == "" {
		return
	}
	env, fresh := p.env, p.newLookups()
	env.Lookup, env.Read, env.Generated = fresh.lookup, fresh.read, p.output.Generated
	env.LiveValues, env.Regenerate = render.Upgrading, nil
	if slices.ContainsFunc(p.plan.Changes(), func(change apply.Change) bool { return change.GroupKind() == kinds.CRD }) {
		api, err := p.Cluster.Discover(ctx)
		if err != nil {
			return
		}
		p.api = api
		env.APIVersions = p.apiVersions(manifest.ServedAPIs(p.desired.Objects())...) // Discovery may not have them yet.
		if env.Facts != nil && len(env.Facts.APIVersions) > 0 {
			facts := *env.Facts
			facts.APIVersions = env.APIVersions
			env.Facts = &facts
		}
	}
	if p.next.Inputs.hold(ctx, inputsDigest(p.prepared, env), p.started, fresh) {
		return
	}
	if output, desired, err := p.renderIn(ctx, env); err == nil && desired.Digest() == p.desired.Digest() {
		p.next.Generated = output.Generated
		p.next.Inputs, p.next.APIVersions = p.inputsOf(ctx, env, output, fresh), env.APIVersions
	}
}

// undo takes back a revision that has failed. As in Helm, a release that this very run began is deleted.
func (r *Runner) undo(ctx context.Context, spec Spec, failed int, first bool) error {
	policy := Policy{NoHooks: spec.NoHooks, AllowDelete: spec.AllowDelete, Recreate: spec.Recreate, Timeout: spec.Timeout}
	outcome := fmt.Errorf("%w: the failed install was deleted", ErrRolledBack)
	r.report(spec.Name, apply.Event{Message: "the apply has failed: undoing it"})
	_, err := r.write(ctx, spec.Namespace, spec.Name, spec.Deadline(), func(ctx context.Context, run *run) (*Result, error) {
		if current := run.saved.current(); current == nil || current.Number != failed || current.State != Failed {
			return nil, errors.New("it is no longer the release's failed revision")
		}
		if first {
			return run.delete(ctx, policy)
		}
		healthy, err := run.saved.previous()
		if err != nil {
			return nil, err
		}
		outcome = fmt.Errorf("%w to revision %d", ErrRolledBack, healthy.Number)
		return run.restore(ctx, *healthy, policy.spec())
	})
	if err != nil {
		return fmt.Errorf("undoing revision %d: %w", failed, err)
	}
	return outcome
}

func (s Spec) checkOptions() check.Options {
	return check.Options{Namespace: s.Namespace, Waivers: s.Waive}
}
