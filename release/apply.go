package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// Apply renders a release for the cluster, applies it, waits if its spec says so, and prunes. With nothing
// to change it writes nothing. Once anything was written there is a Result, also beside an error.
func (r *Runner) Apply(ctx context.Context, prepared *Prepared, options ApplyOptions) (*Result, error) {
	spec := prepared.Spec
	var first, relisted bool
	result, err := r.runAsWriter(ctx, spec.Namespace, spec.Name, spec.Deadline(), func(ctx context.Context, run *run) (*Result, error) {
		if run.saved.Suspended && r.Operator != "" {
			return nil, ErrSuspended
		}
		proposer := run.newProposer(prepared, options, false)
		proposed, err := proposer.propose(ctx)
		if err != nil {
			return nil, err
		}
		// A release whose record was lost has no revision either.
		first = !run.saved.hasRevision() && !proposed.next.Installed && !proposed.plan.FindsRunning()
		relisted = options.Listing.shouldReplace(run.saved.Listing)
		proposer.showWarnings(proposed)
		if err := proposer.vetPods(ctx, proposed); err != nil {
			return nil, err
		}
		return proposer.apply(ctx, proposed)
	})
	if err == nil && relisted && !result.Upgraded { // A new revision has stored it already.
		return result, r.updateListing(ctx, spec, options.Listing)
	}
	// Whoever has the lock now knows better what the release should be.
	if err == nil || !spec.Atomic || result == nil || !result.Upgraded || ctx.Err() != nil || errors.Is(err, ErrLockLost) {
		return result, err
	}
	if _, unread := errors.AsType[*apply.UnreadError](err); unread {
		return result, fmt.Errorf("%w\nrevision %d is not undone, since it may have worked: apply again to find out", err, result.Revision)
	}
	return result, errors.Join(err, r.undo(ctx, spec, result.Revision, first))
}

func (p proposer) apply(ctx context.Context, proposed proposal) (*Result, error) {
	spec := p.prepared.Spec
	if proposed.plan == nil {
		if p.options.Written != nil {
			p.options.Written(p.saved.Inventory)
		}
		result := p.newResult(p.saved.record, nil)
		if !spec.Waits() {
			return result, nil
		}
		return result, p.applier.Wait(readOnlyContext(ctx), p.saved.Inventory)
	}

	// Helm's revision is stored before the record lists it, since a later run could not make up for that.
	if helm := proposed.helm; helm != nil && helm.baseline != nil {
		if err := p.putRevision(ctx, helm.Revision, *helm.baseline); err != nil {
			return nil, err
		}
	}
	execution := spec.execution()
	execution.Written = p.options.Written
	result, err := p.rollOut(ctx, rollout{
		next: proposed.next, plan: proposed.plan, desired: proposed.rendered.desired, recordChanges: proposed.recordChanges,
		testDigest: testDigest(proposed.rendered.desired), execution: execution, createNamespace: spec.CreateNamespace, tests: spec.Test,
		details: proposed.rendered.details(),
		finish: func(ctx context.Context, next record, outcome apply.Outcome) record {
			return p.refreshInputs(ctx, next, proposed.rendered, outcome)
		},
	})
	if proposed.helm != nil && result != nil {
		p.report(spec.Name, apply.Event{Message: p.helmHistoryNotice()})
	}
	if err == nil && result.Upgraded {
		result.Notes = p.maskNote(proposed.rendered.output.Notes)
	}
	return result, err
}

// refreshInputs allows for an apply that has changed its own inputs: a Secret that the chart looks up now
// exists, or its CRDs are served. If the chart renders the same for that, the next apply need not render.
// Failing here costs that apply some time, and nothing else.
func (r renderer) refreshInputs(ctx context.Context, next record, applied rendering, outcome apply.Outcome) record {
	if next.Inputs.Digest == "" {
		return next
	}
	after := *r.run
	if slices.ContainsFunc(outcome.Changes, func(change apply.Change) bool { return change.GroupKind() == kinds.CRD }) {
		var err error
		if after.api, err = r.Cluster.Discover(ctx); err != nil {
			return next
		}
	}
	r.lookups = after.newLookupCache()
	env := applied.env
	env.Lookup, env.Read, env.Generated = r.lookups.lookup, r.lookups.read, applied.output.Generated
	env.LiveValues, env.Regenerate = render.Upgrading, nil
	if after.api != r.api { // Discovery may not have the new kinds yet.
		env = withAPIVersions(env, r.apiVersions(after.api, manifest.ServedAPIs(applied.desired.Objects())...))
	}
	if next.Inputs.hold(ctx, inputsDigest(r.prepared, env), r.started, r.lookups) {
		return next
	}
	again, err := r.render(ctx, env, env.Release)
	if err != nil || again.desired.Digest() != applied.desired.Digest() || again.desired.TestDigest() != applied.desired.TestDigest() {
		return next
	}
	return r.withRendering(ctx, next, again)
}

// undo takes back a revision that has failed. As in Helm, a release that this very run began is deleted.
func (r *Runner) undo(ctx context.Context, spec Spec, failed int, first bool) error {
	policy := Policy{
		NoHooks: spec.NoHooks, StrictWait: spec.Wait != nil && *spec.Wait, AllowDelete: spec.AllowDelete, Recreate: spec.Recreate, Timeout: spec.Timeout,
	}
	outcome := fmt.Errorf("%w: the failed install was deleted", ErrRolledBack)
	r.report(spec.Name, apply.Event{Message: "the apply has failed: undoing it"})
	_, err := r.runAsWriter(ctx, spec.Namespace, spec.Name, spec.Deadline(), func(ctx context.Context, run *run) (*Result, error) {
		if current := run.saved.current(); current.Number != failed || current.State != Failed {
			return nil, errors.New("it is no longer the release's failed revision")
		}
		if first {
			return run.delete(ctx, policy)
		}
		healthy, err := run.saved.findLastSuccessful()
		if err != nil {
			return nil, err
		}
		outcome = fmt.Errorf("%w to revision %d", ErrRolledBack, healthy.Number)
		return run.rollBackTo(ctx, healthy, policy.spec())
	})
	if err != nil {
		return fmt.Errorf("undoing revision %d: %w", failed, err)
	}
	return outcome
}
