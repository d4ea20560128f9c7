package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/topoform/topoform/render"
)

// Rollback applies an earlier revision's objects as a new revision, through the same plan and guards as
// Apply. It needs no chart. Number 0 is the last revision that worked before the current one, or the
// one that an unfinished rollback was going back to.
func (r *Runner) Rollback(ctx context.Context, namespace, name string, number int, policy Policy) (*Result, error) {
	spec := policy.spec()
	return r.write(ctx, namespace, name, spec.Deadline(), func(ctx context.Context, run *run) (*Result, error) {
		target, err := run.rollbackTarget(cmp.Or(number, run.saved.unfinishedRollback()))
		if err != nil {
			return nil, err
		}
		return run.restore(ctx, target, spec)
	})
}

func (r *run) rollbackTarget(number int) (Revision, error) {
	target, found := r.saved.newest(func(revision Revision) bool { return revision.Number == number })
	switch {
	case !r.saved.hasRevision():
		return target, notFound(r.store)
	case number == 0:
		return r.saved.previous()
	case !found:
		return target, fmt.Errorf("release %s has no revision %d: topoform history %[1]s lists those that are kept", r.store.Name, number)
	}
	return target, nil
}

// unfinishedRollback returns the revision that a killed or failed rollback was going back to, or 0. The last one
// that worked before that rollback is the very one that the user wanted to leave.
func (r record) unfinishedRollback() int {
	if current := r.current(); !current.succeeded() {
		return current.BackTo
	}
	return 0
}

func (r record) previous() (Revision, error) {
	target, found := r.newest(func(revision Revision) bool {
		return revision.succeeded() && revision.Stored && revision.Number != r.current().Number
	})
	if !found {
		return target, errors.New("no earlier revision has worked, so there is none to go back to")
	}
	return target, nil
}

func (r *run) restore(ctx context.Context, target Revision, spec Spec) (*Result, error) {
	stored, err := r.getRevision(ctx, target.Number)
	if err != nil {
		return nil, err
	}
	restored, err := r.withTodaysValues(ctx, render.Rendered{Objects: stored.objects, Generated: stored.generated})
	if err != nil {
		return nil, err
	}
	r.secrets.LearnValues(restored.Generated.Secrets()...)
	for _, warning := range restored.Warnings {
		r.warn(warning)
	}
	desired, err := r.applier.Desire(restored.Objects, stored.crds)
	if err != nil {
		return nil, refusal(ctx, err, false)
	}

	next := r.saved.proposing(Revision{
		Operation: Rollback, Time: r.started.UTC().Truncate(time.Second), Chart: target.Chart, AppVersion: target.AppVersion,
		Note: fmt.Sprintf("back to revision %d", target.Number), BackTo: target.Number, Digest: desired.Digest(),
		Release: target.Release, Helm: target.Helm, Ignore: target.Ignore,
	})
	next.Format, next.Generated = recordFormat, restored.Generated
	next.Inputs.Digest, next.Inputs.Warnings = "", nil
	options := r.planOptions(next, spec)
	options.Rollback, options.LookedUp = true, r.lookedUp(r.saved.Inputs.Lookups)
	plan, err := r.surveyAndPlan(ctx, desired, options)
	if err != nil {
		return nil, err
	}
	next.Inventory = plan.Inventory()
	if err := checkFits(next); err != nil {
		return nil, refusal(ctx, err, false)
	}
	return r.rollOut(ctx, rollout{
		next: next, plan: plan, desired: desired, testDigest: target.Tests,
		recordChanges: r.recordChanges(ctx, next, desired, plan), execution: spec.execution(),
	})
}
