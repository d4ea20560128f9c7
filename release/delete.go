package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// Delete runs a release's delete hooks and removes its objects, but for those that hold data or ask to be
// kept. While anything is kept, so is a record of it; while a claim survives, so do the generated values.
func (r *Runner) Delete(ctx context.Context, namespace, name string, policy Policy) (*Result, error) {
	return r.write(ctx, namespace, name, policy.spec().Deadline(), func(ctx context.Context, run *run) (*Result, error) {
		if run.saved.secret == nil {
			return nil, run.store.notFound()
		}
		return run.delete(ctx, policy)
	})
}

func (r *run) delete(ctx context.Context, policy Policy) (*Result, error) {
	next := r.saved.draft()
	generated, err := r.generated(ctx)
	if err != nil {
		return nil, err
	}
	next.Format, next.Generated = recordFormat, generated
	plan, err := r.planDeletion(ctx, next, policy)
	if err != nil {
		return nil, err
	}
	next.Inventory, next.Inputs = plan.Inventory(), inputs{Lookups: next.Inputs.Lookups}
	if next.current() != nil {
		next.current().State = Deleting
	}
	ctx, lock, err := r.begin(ctx, next, false)
	if err != nil {
		return nil, err
	}

	err = r.applier.Execute(ctx, plan, apply.Execution{Wait: !policy.NoWait, HooksRan: hookRecorder(lock, next)})
	next.Inventory = plan.Inventory()
	left := &record{Format: recordFormat, Inventory: next.Inventory, Suspended: next.Suspended}
	result := r.result(left)
	result.Changes = append(result.Changes, plan.Changes()...)
	if err == nil {
		err = r.sweepRevisions(ctx, left)
	}
	if err != nil {
		return result, errors.Join(err, lock.unlock(ctx, next))
	}

	if !next.Generated.IsZero() && r.claimsSurvive(ctx, nil) {
		left.Generated, left.Inputs = next.Generated, next.Inputs
		r.report(r.store.name, apply.Event{Message: "its generated values are kept for as long as a volume claim survives, " +
			"for a new install to open them; delete the release again once the claims are gone"})
	}
	inDeletedNamespace := slices.ContainsFunc(result.Changes, func(change apply.Change) bool {
		return change.Action == apply.Prune && change.ID == manifest.ID{Kind: "Namespace", Name: r.store.namespace}
	})
	if len(left.Inventory) == 0 && left.Generated.IsZero() || inDeletedNamespace {
		return result, lock.remove(ctx)
	}
	return result, lock.unlock(ctx, left)
}

func (r *run) planDeletion(ctx context.Context, next *record, policy Policy) (*apply.Plan, error) {
	options := apply.Options{Delete: true, AllowDelete: policy.AllowDelete}
	if rotated := r.rotatedSecrets(ctx, next.Generated); len(rotated) > 0 && r.claimsSurvive(ctx, policy.AllowDelete) {
		options.LookedUp = rotated
	}
	var hooks []*manifest.Object
	if last := next.newest(func(revision Revision) bool { return revision.Stored }); last != nil && !policy.NoHooks {
		options.Before, options.After = next.current().hooks(Delete)
		stored, err := r.store.getRevision(ctx, last.Number)
		if err == nil {
			stored.Documents = slices.DeleteFunc(stored.Documents, func(document apply.Document) bool { return document.CRD })
			hooks, _, err = stored.objects()
		}
		// An interrupted delete may have swept the revisions away, after its hooks had run.
		if err != nil && (next.current().State != Deleting || !apierrors.IsNotFound(err)) {
			return nil, fmt.Errorf("%w: pass --no-hooks to delete the release without its hooks", err)
		}
		r.applier.Hide(slices.Clone(hooks))
		hooks = slices.DeleteFunc(hooks, func(object *manifest.Object) bool {
			return !object.RunsAt(manifest.PreDelete) && !object.RunsAt(manifest.PostDelete)
		})
	}
	desired, err := r.applier.Desire(hooks, nil)
	if err != nil {
		return nil, refusal(ctx, err, false)
	}
	return r.surveyAndPlan(ctx, desired, options)
}
