package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// Delete runs a release's delete hooks and deletes its objects, except those that hold data, are marked to be kept, or
// cannot be read. The record remains for as long as any object does, and the generated values for as long as a volume
// claim does.
func (r *Runner) Delete(ctx context.Context, namespace, name string, policy Policy) (*Result, error) {
	return r.runAsWriter(ctx, namespace, name, policy.spec().Deadline(), func(ctx context.Context, run *run) (*Result, error) {
		if !run.saved.Exists() {
			return nil, notFoundError(run.store)
		}
		return run.delete(ctx, policy)
	})
}

func (r *run) delete(ctx context.Context, policy Policy) (*Result, error) {
	generated, err := r.loadGenerated(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := r.planDeletion(ctx, generated, policy)
	if err != nil {
		return nil, err
	}
	intent := r.withOperator(r.saved.record)
	intent.Format, intent.Generated = recordFormat, generated
	intent.Inventory = plan.Inventory()
	intent.Inputs = renderInputs{Lookups: intent.Inputs.Lookups}
	if current := intent.current(); intent.hasRevision() {
		current.State = Deleting
		intent = intent.withCurrent(current)
	}
	ctx, lock, err := r.beginWrite(ctx, intent, false)
	if err != nil {
		return nil, err
	}

	outcome, err := r.applier.Execute(ctx, plan, apply.Execution{
		Wait: !policy.NoWait,
		Checkpoint: func(ctx context.Context, outcome apply.Outcome) error {
			return lock.save(ctx, intent.withOutcome(outcome))
		},
	})
	left := record{Format: recordFormat, Inventory: outcome.Inventory, Suspended: intent.Suspended}
	if err == nil {
		err = r.deleteUnlistedRevisions(ctx, left)
	}
	if err != nil {
		return r.newResult(intent.withOutcome(outcome), outcome.Changes), lock.finishRun(ctx, intent.withOutcome(outcome), err)
	}

	if !generated.IsZero() && r.anyClaimSurvives(ctx, nil) {
		left.Generated, left.Inputs = generated, intent.Inputs
		r.report(r.store.Name, apply.Event{Message: "its generated values are kept for as long as a volume claim survives, " +
			"so that a new install can use the data; delete the release again once the claims are gone"})
	}
	result := r.newResult(left, outcome.Changes)
	inDeletedNamespace := slices.ContainsFunc(outcome.Changes, func(change apply.Change) bool {
		return change.Action == apply.Prune && change.ID == manifest.ID{Kind: "Namespace", Name: r.store.Namespace}
	})
	nothingLeft := len(left.Inventory) == 0 && left.Generated.IsZero()
	if nothingLeft || inDeletedNamespace {
		return result, errors.Join(notDeletedError(left.Inventory), lock.Remove(ctx))
	}
	return result, lock.finishRun(ctx, left, notDeletedError(left.Inventory))
}

// notDeletedError reports the objects that were neither deleted nor kept, because they could not be read.
func notDeletedError(left apply.Inventory) error {
	var failures []error
	for _, entry := range left {
		if entry.Role != apply.Kept {
			failures = append(failures, &apply.ObjectError{ID: entry.ID, Err: apierrors.NewServiceUnavailable(
				"not deleted, since its API is unavailable; delete the release again once that is back or gone")})
		}
	}
	return errors.Join(failures...)
}

func (r *run) planDeletion(ctx context.Context, generated render.Generated, policy Policy) (*apply.Plan, error) {
	options := apply.Options{Delete: true, AllowDelete: policy.AllowDelete}
	if rotated := r.rotatedSecrets(ctx, generated); len(rotated) > 0 && r.anyClaimSurvives(ctx, policy.AllowDelete) {
		options.LookedUp = rotated
	}
	var hooks []*manifest.Object
	if last, found := r.saved.newestStored(); found && !policy.NoHooks {
		options.Before, options.After = r.saved.current().pendingHookEvents(Delete)
		stored, err := r.getRevision(ctx, last.Number)
		// An interrupted delete may have run the hooks and then deleted the revisions.
		alreadyDeleted := r.saved.current().State == Deleting && apierrors.IsNotFound(err)
		if err != nil && !alreadyDeleted {
			return nil, fmt.Errorf("%w: %w", ErrHooksUnreadable, err)
		}
		hooks = slices.DeleteFunc(stored.objects, func(object *manifest.Object) bool {
			return !object.RunsAt(manifest.PreDelete) && !object.RunsAt(manifest.PostDelete)
		})
	}
	desired, err := r.applier.Desire(hooks, nil)
	if err != nil {
		return nil, newRefusedError(ctx, err, false)
	}
	plan, _, err := r.surveyAndPlan(ctx, desired, options)
	return plan, err
}
