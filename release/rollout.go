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

// rolloutOptions say how a proposal is executed.
type rolloutOptions struct {
	execution       apply.Execution
	createNamespace bool
	// onSuccess, if set, may change the record after the plan has succeeded.
	onSuccess func(context.Context, record, apply.Outcome) record
}

// rollOut executes the proposal of an apply or a rollback. It first stores the intent, which is a record that lists
// everything the plan may create, so that a crash orphans nothing. Then it writes the objects, and stores the outcome.
func (r *run) rollOut(ctx context.Context, proposed proposal, options rolloutOptions) (*Result, error) {
	intent, execution := r.withOperator(proposed.next), options.execution
	if r.isNoOp(proposed) {
		execution.ReadOnly = true
		outcome, err := r.applier.Execute(readOnlyContext(ctx), proposed.plan, execution)
		return r.newResult(intent.withOutcome(outcome), outcome.Changes), err
	}

	intent = r.withRewritePending(intent, proposed)
	// Until the rollout has succeeded, live objects may hold the secrets of either revision.
	intent.Inputs.Secrets = sets.List(sets.New(r.saved.Inputs.Secrets...).Insert(proposed.details.secrets()...))
	ctx, lock, err := r.beginWrite(ctx, intent, options.createNamespace || proposed.plan.CreatesNamespace(r.store.Namespace))
	if err != nil {
		return nil, err
	}
	waitUntilStored := r.startStoringRevision(ctx, proposed)
	execution.Checkpoint = func(ctx context.Context, outcome apply.Outcome) error {
		return lock.save(ctx, intent.withOutcome(outcome))
	}
	outcome, err := r.applier.Execute(ctx, proposed.plan, execution)
	storeErr := waitUntilStored()

	next, isNewRevision := intent.withOutcome(outcome), intent.current().State != Deployed
	if storeErr == nil {
		next = r.withStoredRevision(next, proposed, err == nil)
	}
	switch {
	case err == nil:
		next = next.markedDeployed()
		if proposed.details != nil {
			next.Inputs.Secrets = proposed.details.Secrets
		}
		if options.onSuccess != nil {
			next = options.onSuccess(ctx, next, outcome)
		}
	case isNewRevision:
		next = next.markedFailed(err)
	}
	next = r.deleteOldRevisions(ctx, next)

	result := r.newResult(next, slices.Concat(outcome.Changes, proposed.recordChanges))
	result.Upgraded = isNewRevision
	return result, lock.finishRun(ctx, next, errors.Join(err, storeErr))
}

// readOnlyContext is for a run that holds no lock. Its reads wait out an outage of the apiserver, as those of a locked
// run do, and any write fails with [apply.ErrPlanOutdated].
func readOnlyContext(ctx context.Context) context.Context {
	return cluster.WithFence(ctx, func(context.Context) error { return apply.ErrPlanOutdated })
}

// isNoOp reports whether executing the proposal would write neither an object nor the record.
func (r *run) isNoOp(proposed proposal) bool {
	return proposed.next.current().State == Deployed && len(proposed.plan.Changes()) == 0 && !r.mustTakeLock() && !r.mustSaveRecord(proposed)
}

// mustTakeLock reports whether the run has to write the record, whatever it renders.
func (r *run) mustTakeLock() bool {
	return r.mustLock || r.saved.Holder() != "" || r.changesOperator()
}

// mustSaveRecord reports whether the record has to be written even if no object changes.
func (r *run) mustSaveRecord(proposed proposal) bool {
	next, current := proposed.next, proposed.next.current()
	// Generated changes when a template is renamed, for example, and a later render must know the new generator calls.
	stateChanged := !next.Generated.Equal(r.saved.Generated) || !next.Inventory.Equal(r.saved.Inventory) ||
		next.Initial.Digest != r.saved.Initial.Digest
	settingsChanged := next.helm() != r.saved.helm() || current.chartVersion() != r.saved.current().chartVersion() ||
		!sameReadiness(next.Readiness, r.saved.Readiness)
	testsChanged := current.Tests != proposed.testDigest || proposed.runsTests && !current.Tested
	// Later runs must know to mask a new decrypted value. Any other value that changes no object is no reason to write.
	hasNewSecret := !sets.New(r.saved.Inputs.Secrets...).HasAll(proposed.details.secrets()...)
	return !current.Stored || stateChanged || settingsChanged || testsChanged || hasNewSecret
}

func sameReadiness(a, b apply.Readiness) bool {
	return slices.Equal(a.Checks, b.Checks) && slices.Equal(a.NoWait, b.NoWait)
}

// mustStoreRevision reports whether the revision's content is missing, or is out of date in its tests or its chart.
func (r *run) mustStoreRevision(proposed proposal) bool {
	revision := proposed.next.current()
	testsChanged := cmp.Or(revision.Tests, noTests) != cmp.Or(proposed.testDigest, noTests)
	chartChanged := proposed.details != nil && revision.chartVersion() != r.saved.current().chartVersion()
	return !revision.Stored || testsChanged || chartChanged
}

// startStoringRevision writes the revision's content in the background, and returns a function that waits for the write.
func (r *run) startStoringRevision(ctx context.Context, proposed proposal) (wait func() error) {
	group := parallel.NewGroup(-1)
	if r.mustStoreRevision(proposed) {
		group.Go(func() error {
			return r.putRevision(ctx, proposed.next.current().Number, revisionContent{
				Format: recordFormat, Documents: proposed.rendered.desired.Documents(), Generated: proposed.next.Generated, Details: proposed.details,
			})
		})
	}
	return group.Wait
}

// withRewritePending takes out of the record what becomes true only once a stored revision has been rewritten. If that
// write fails or is interrupted, the next run then renders, and sees that the revision is still out of date.
func (r *run) withRewritePending(next record, proposed proposal) record {
	current, saved := next.current(), r.saved.current()
	if !current.Stored || !r.mustStoreRevision(proposed) {
		return next
	}
	next.Inputs.Digest = ""
	current.Chart, current.AppVersion = saved.Chart, saved.AppVersion
	return next.withCurrent(current)
}

// withStoredRevision notes in the record that the proposal's revision is stored, and whether its tests have passed.
func (r *run) withStoredRevision(next record, proposed proposal, planSucceeded bool) record {
	current, stored := next.current(), proposed.next.current()
	current.Chart, current.AppVersion = stored.Chart, stored.AppVersion
	next.Inputs.Digest = proposed.next.Inputs.Digest
	passedBefore := current.Tested && current.Tests == proposed.testDigest
	current.Tested = passedBefore || proposed.runsTests && planSucceeded
	current.Tests = proposed.testDigest
	current.Stored = true
	if r.mustStoreRevision(proposed) {
		next.Inputs.Values = proposed.details.digest()
	}
	return next.withCurrent(current)
}

// deleteOldRevisions deletes the revisions beyond those that are kept, and returns the record without them. If that
// fails, the record still lists them, so that the next rollout tries again.
func (r *run) deleteOldRevisions(ctx context.Context, next record) record {
	trimmed := next.withoutOldRevisions()
	if len(trimmed.Revisions) == len(next.Revisions) {
		return next
	}
	if err := r.deleteUnlistedRevisions(ctx, trimmed); err != nil {
		return next
	}
	return trimmed
}
