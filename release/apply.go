package release

import (
	"context"
	"errors"
	"fmt"

	"github.com/topoform/topoform/apply"
)

// Apply renders a release for the cluster, applies it, waits if its spec says so, and prunes. If nothing has to change,
// it writes nothing. Once anything has been written it returns a Result, even together with an error.
func (r *Runner) Apply(ctx context.Context, prepared *Prepared, options ApplyOptions) (*Result, error) {
	spec := prepared.Spec
	var isFirstInstall, listingChanged bool
	result, err := r.runAsWriter(ctx, spec.Namespace, spec.Name, spec.Deadline(), func(ctx context.Context, run *run) (*Result, error) {
		if run.saved.Suspended && r.Operator != "" {
			return nil, ErrSuspended
		}
		proposer := run.newProposer(prepared, options, false)
		proposed, err := proposer.propose(ctx)
		if err != nil {
			return nil, err
		}
		// A release whose record was lost has no revision either, but its objects are running.
		isFirstInstall = !run.saved.hasRevision() && !proposed.next.Installed && !proposed.plan.FindsRunning()
		listingChanged = options.Listing.shouldReplace(run.saved.Listing)
		proposer.showWarnings(proposed)
		if err := proposer.reportPods(ctx, proposed.pods); err != nil {
			return nil, err
		}
		if proposed.plan == nil {
			return proposer.finishUnchanged(ctx)
		}
		return proposer.execute(ctx, proposed)
	})
	switch {
	case err == nil && listingChanged && !result.Upgraded: // A new revision would have stored the listing already.
		return result, r.updateListing(ctx, spec, options.Listing)
	case err != nil && spec.Atomic && result != nil && result.Upgraded:
		return result, r.handleAtomicFailure(ctx, spec, result.Revision, isFirstInstall, err)
	}
	return result, err
}

// finishUnchanged ends an apply that has skipped the render. All that is left is to wait until the release is healthy.
func (p proposer) finishUnchanged(ctx context.Context) (*Result, error) {
	if p.options.Written != nil {
		p.options.Written(p.saved.Inventory)
	}
	result := p.newResult(p.saved.record, nil)
	if !p.prepared.Spec.Waits() {
		return result, nil
	}
	return result, p.applier.Wait(readOnlyContext(ctx), p.saved.Inventory)
}

// execute carries out a proposal that has a plan.
func (p proposer) execute(ctx context.Context, proposed proposal) (*Result, error) {
	spec := p.prepared.Spec
	// Helm's revision is stored before the record lists it, because a later run no longer reads Helm's history.
	if helm := proposed.helm; helm != nil && helm.baseline != nil {
		if err := p.putRevision(ctx, helm.Revision, *helm.baseline); err != nil {
			return nil, err
		}
	}
	execution := spec.execution()
	execution.Written = p.options.Written
	result, err := p.rollOut(ctx, proposed, rolloutOptions{
		execution: execution, createNamespace: spec.CreateNamespace,
		onSuccess: func(ctx context.Context, next record, outcome apply.Outcome) record {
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

// handleAtomicFailure undoes the revision that has failed with cause, if that is safe, and returns the error to report.
func (r *Runner) handleAtomicFailure(ctx context.Context, spec Spec, revision int, isFirstInstall bool, cause error) error {
	// If the lock was lost, the run that has it now decides what the release should be.
	if ctx.Err() != nil || errors.Is(cause, ErrLockLost) {
		return cause
	}
	if _, unread := errors.AsType[*apply.UnreadError](cause); unread {
		return fmt.Errorf("%w\nrevision %d is not undone, since it may have worked: apply again to find out", cause, revision)
	}
	return errors.Join(cause, r.undo(ctx, spec, revision, isFirstInstall))
}

// undo rolls back a failed revision or, as Helm does, deletes a failed first install. If that works, the error that it
// returns wraps [ErrRolledBack].
func (r *Runner) undo(ctx context.Context, spec Spec, failed int, isFirstInstall bool) error {
	policy := Policy{
		NoHooks: spec.NoHooks, StrictWait: spec.asksToWait(), AllowDelete: spec.AllowDelete, Recreate: spec.Recreate, Timeout: spec.Timeout,
	}
	outcome := fmt.Errorf("%w: the failed install was deleted", ErrRolledBack)
	r.report(spec.Name, apply.Event{Message: "the apply has failed: undoing it"})
	_, err := r.runAsWriter(ctx, spec.Namespace, spec.Name, spec.Deadline(), func(ctx context.Context, run *run) (*Result, error) {
		if current := run.saved.current(); current.Number != failed || current.State != Failed {
			return nil, errors.New("it is no longer the release's failed revision")
		}
		if isFirstInstall {
			return run.delete(ctx, policy)
		}
		target, err := run.saved.findLastSuccessful()
		if err != nil {
			return nil, err
		}
		outcome = fmt.Errorf("%w to revision %d", ErrRolledBack, target.Number)
		return run.rollBackTo(ctx, target, policy.spec())
	})
	if err != nil {
		return fmt.Errorf("undoing revision %d: %w", failed, err)
	}
	return outcome
}
