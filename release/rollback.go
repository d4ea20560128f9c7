package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
)

// Rollback applies an earlier revision's objects as a new revision, with the same planning and guards as Apply. It
// needs no chart. If number is 0, the target is that of an unfinished rollback, or else the last revision that
// succeeded before the current one.
func (r *Runner) Rollback(ctx context.Context, namespace, name string, number int, policy Policy) (*Result, error) {
	spec := policy.spec()
	return r.runAsWriter(ctx, namespace, name, spec.Deadline(), func(ctx context.Context, run *run) (*Result, error) {
		target, err := run.rollbackTarget(number)
		if err != nil {
			return nil, err
		}
		return run.rollBackTo(ctx, target, spec)
	})
}

// PreviewRollback plans what [Runner.Rollback] would do, and writes nothing.
func (r *Runner) PreviewRollback(ctx context.Context, namespace, name string, number int, policy Policy) (*Preview, error) {
	spec := policy.spec()
	ctx, cancel := withTimeout(ctx, spec.Deadline())
	defer cancel()
	run, err := r.startRun(ctx, namespace, name, false)
	if err != nil {
		return nil, err
	}
	target, err := run.rollbackTarget(number)
	if err != nil {
		return nil, err
	}
	proposed, err := run.proposeRollback(ctx, target, spec, true)
	if err != nil {
		return nil, err
	}
	return run.buildPreview(ctx, proposed), nil
}

func (r *run) rollbackTarget(number int) (Revision, error) {
	number = cmp.Or(number, r.saved.unfinishedRollbackTarget())
	if number == 0 && r.saved.hasRevision() {
		return r.saved.findLastSuccessful()
	}
	return r.findStoredRevision(number)
}

// unfinishedRollbackTarget returns the target of a rollback that failed or was killed, or 0. A retry must use it,
// because the last successful revision is then the very one that the user wanted to leave.
func (r record) unfinishedRollbackTarget() int {
	if current := r.current(); !current.succeeded() {
		return current.BackTo
	}
	return 0
}

func (r record) findLastSuccessful() (Revision, error) {
	target, found := r.findNewest(func(revision Revision) bool {
		return revision.succeeded() && revision.Stored && revision.Number != r.current().Number
	})
	if !found {
		return target, errors.New("no earlier revision has worked, so there is none to go back to")
	}
	return target, nil
}

func (r *run) rollBackTo(ctx context.Context, target Revision, spec Spec) (*Result, error) {
	proposed, err := r.proposeRollback(ctx, target, spec, false)
	if err != nil {
		return nil, err
	}
	return r.rollOut(ctx, proposed, rolloutOptions{execution: spec.execution()})
}

func (r *run) proposeRollback(ctx context.Context, target Revision, spec Spec, preview bool) (proposal, error) {
	stored, err := r.getRevision(ctx, target.Number)
	if err != nil {
		return proposal{}, err
	}
	r.learnLookedUpSecrets(ctx)
	restored, err := r.withCurrentGeneratedValues(ctx, render.Rendered{Objects: stored.objects, Generated: stored.generated})
	if err != nil {
		return proposal{}, err
	}
	r.secrets.LearnValues(restored.Generated.Secrets()...)
	for _, warning := range restored.Warnings {
		r.warn(warning)
	}
	// The current generated values may have changed a Secret whose checksum is in a pod template.
	objects := fit.Rechecksum(restored.Objects, fit.Cluster{Namespace: r.store.Namespace, ChecksumKey: r.saved.ChecksumKey})
	desired, err := r.applier.Desire(objects, stored.crds)
	if err != nil {
		return proposal{}, newRefusedError(ctx, err, preview)
	}

	next := r.saved.withProposedRevision(Revision{
		Operation: Rollback, Time: r.started.UTC().Truncate(time.Second), Chart: target.Chart, AppVersion: target.AppVersion,
		Note: fmt.Sprintf("back to revision %d", target.Number), BackTo: target.Number, Digest: desired.Digest(),
		Release: target.Release, Helm: target.Helm, Ignore: target.Ignore,
	})
	next.Format, next.Generated = recordFormat, restored.Generated
	next.Inputs.Digest = "" // These objects are not what the last render gave, so the next apply has to render.
	next.Inputs.Warnings = nil
	options := r.planOptions(next, spec)
	options.Rollback = true
	options.Preview = preview
	options.LookedUp = r.lookedUpIDs(r.saved.Inputs.Lookups)
	plan, survey, err := r.surveyAndPlan(ctx, desired, options)
	if err != nil {
		return proposal{}, err
	}
	next.Inventory = plan.Inventory()
	if err := checkRecordSize(next); err != nil {
		return proposal{}, newRefusedError(ctx, err, preview)
	}
	return proposal{
		plan: plan, next: next, rendered: rendering{desired: desired}, survey: survey,
		details: stored.details, testDigest: target.Tests, recordChanges: r.recordChanges(ctx, next, desired, plan),
	}, nil
}
