package release

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
)

// rollout is a plan, with the record that is to be stored before it.
type rollout struct {
	next    record
	plan    *apply.Plan
	desired *apply.Desired
	// details may be nil.
	details *revisionDetails
	// testDigest is what [Revision.Tests] is to be.
	testDigest string
	// recordChanges count as done once the record is stored.
	recordChanges []apply.Change

	execution       apply.Execution
	createNamespace bool
	// tests is set where the plan's success means that the tests have passed.
	tests bool
	// finish, if set, amends the record after the plan has succeeded.
	finish func(context.Context, record, apply.Outcome) record
}

// rollOut is the one way in which an apply or a rollback writes: intent, objects, outcome.
func (r *run) rollOut(ctx context.Context, ro rollout) (*Result, error) {
	intent := r.withOperator(ro.next)
	intent.Inventory = ro.plan.Inventory()
	// Until the rollout has succeeded, objects may hold the secrets of either revision.
	intent.Inputs.Secrets = sets.List(sets.New(r.saved.Inputs.Secrets...).Insert(ro.details.secrets()...))
	upgrading := intent.current().State != Deployed
	if !upgrading && len(ro.plan.Changes()) == 0 && !r.mustTakeLock() && !r.mustSave(intent, ro) {
		ro.execution.ReadOnly = true
		outcome, err := r.applier.Execute(readOnlyContext(ctx), ro.plan, ro.execution)
		return r.newResult(intent.withOutcome(outcome), outcome.Changes), err
	}

	ctx, lock, err := r.beginWrite(ctx, intent, ro.createNamespace || ro.plan.CreatesNamespace(r.store.Namespace))
	if err != nil {
		return nil, err
	}
	stored := r.storeRevision(ctx, ro)
	ro.execution.Checkpoint = func(ctx context.Context, outcome apply.Outcome) error {
		return lock.save(ctx, intent.withOutcome(outcome))
	}
	outcome, err := r.applier.Execute(ctx, ro.plan, ro.execution)
	storeErr := stored()

	next := intent.withOutcome(outcome)
	current := next.current()
	if storeErr == nil {
		current.Tested = current.Tested && current.Tests == ro.testDigest || ro.tests && err == nil
		current.Stored, current.Tests = true, ro.testDigest
		next = next.withCurrent(current)
	}
	if err == nil {
		next = next.markedDeployed()
	} else if upgrading {
		next = next.markedFailed(err)
	}
	if err == nil && ro.finish != nil {
		next = ro.finish(ctx, next, outcome)
	}
	if storeErr == nil && r.needsStoring(ro) {
		next.Inputs.Values = ro.details.digest()
	}
	if err == nil && ro.details != nil {
		next.Inputs.Secrets = ro.details.Secrets
	}
	if trimmed := next.withoutOldRevisions(); len(trimmed.Revisions) < len(next.Revisions) && r.deleteUnlistedRevisions(ctx, trimmed) == nil {
		next = trimmed
	}

	result := r.newResult(next, slices.Concat(outcome.Changes, ro.recordChanges))
	result.Upgraded = upgrading
	return result, lock.finishRun(ctx, next, errors.Join(err, storeErr))
}

// finishRun stores the record of a run that has ended with runErr, and gives up the lock. A lock that was lost is the
// cause of all else that went wrong.
func (l recordLock) finishRun(ctx context.Context, next record, runErr error) error {
	err := l.unlock(ctx, next)
	if errors.Is(err, ErrLockLost) {
		return ErrLockLost
	}
	return errors.Join(runErr, err)
}

// readOnlyContext is for a run with no lock, which must not write.
func readOnlyContext(ctx context.Context) context.Context {
	return cluster.WithFence(ctx, func(context.Context) error { return apply.ErrPlanOutdated })
}

// mustTakeLock reports whether the run has to write the record, whatever it renders.
func (r *run) mustTakeLock() bool {
	return r.mustLock || r.saved.Holder() != "" || r.changesOperator()
}

// mustSave reports whether the record needs a write although no object does.
func (r *run) mustSave(next record, ro rollout) bool {
	was, is := r.saved.current(), next.current()
	// A template that is renamed or moved changes where its values are drawn, which a later render must know.
	return !next.Generated.Equal(r.saved.Generated) || !next.Inventory.Equal(r.saved.Inventory) ||
		next.helm() != r.saved.helm() || is.chartVersion() != was.chartVersion() || !sameReadiness(next.Readiness, r.saved.Readiness) ||
		next.Initial.Digest != r.saved.Initial.Digest || !is.Stored || is.Tests != ro.testDigest || ro.tests && !is.Tested ||
		r.hasNewSecrets(ro)
}

// hasNewSecrets reports whether there is a decrypted value that later runs do not yet know to mask. Other values that
// change no object are no reason for a write.
func (r *run) hasNewSecrets(ro rollout) bool {
	return !sets.New(r.saved.Inputs.Secrets...).HasAll(ro.details.secrets()...)
}

func sameReadiness(a, b apply.Readiness) bool {
	return slices.Equal(a.Checks, b.Checks) && slices.Equal(a.NoWait, b.NoWait)
}

func (r *run) needsStoring(ro rollout) bool {
	revision := ro.next.current()
	return !revision.Stored || cmp.Or(revision.Tests, noTests) != cmp.Or(ro.testDigest, noTests) ||
		ro.details != nil && revision.chartVersion() != r.saved.current().chartVersion()
}

// storeRevision writes the revision's content while its objects are applied. The function that it
// returns waits for that.
func (r *run) storeRevision(ctx context.Context, ro rollout) func() error {
	group := parallel.NewGroup(-1)
	if r.needsStoring(ro) {
		stored := revisionContent{Format: recordFormat, Documents: ro.desired.Documents(), Generated: ro.next.Generated, Details: ro.details}
		group.Go(func() error { return r.putRevision(ctx, ro.next.current().Number, stored) })
	}
	return group.Wait
}
