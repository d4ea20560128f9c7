package apply

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/topoform/topoform/manifest"
)

// Execution says how a plan is carried out.
type Execution struct {
	// Wait delays the post hooks and the prune until every object is healthy.
	Wait bool
	// HookPatience, if set, runs the post hooks anyway once no object has made progress for that long, and then resumes
	// the wait. In some charts the pods only become ready after a post hook, such as a database migration, has run.
	HookPatience time.Duration
	// TestLogs also reports the logs of tests that pass.
	TestLogs bool
	// ReadOnly is for executing a plan with no changes without holding the release's lock. If a write turns out to be
	// needed, Execute returns [ErrPlanOutdated].
	ReadOnly bool

	// Checkpoint, if set, receives the outcome so far whenever there is progress that must survive a crash.
	Checkpoint func(context.Context, Outcome) error
	// Written, if set, is called once the objects are written, before any resize or wait.
	Written func(Inventory)
}

// Outcome records what an execution really did, whether or not it succeeded.
type Outcome struct {
	// Changes lists the changes that were made. It can differ from the plan after a failure or a deferred dry run.
	Changes []Change
	// Inventory must be stored and passed to the next apply as [Applier.Previous].
	Inventory Inventory
	// HooksRan lists the events whose hooks have all succeeded. A run that resumes this one need not repeat them.
	HooksRan []manifest.HookEvent
}

// Execute runs a plan's steps in order, until a step fails or the context ends. It treats all plans alike, whether they
// install, upgrade, test or delete.
//
// Store [Plan.Inventory] before calling Execute, and the outcome's inventory afterwards, even if there is an error.
func (a *Applier) Execute(ctx context.Context, plan *Plan, execution Execution) (Outcome, error) {
	for _, warning := range plan.warnings {
		a.report(warning)
	}
	e := executor{applier: a, plan: plan, execution: execution, recent: &recentWrites{}}
	done := newJournal(plan)
	for i, s := range plan.steps {
		s.operations = done.withReplanned(s.operations)
		result, err := e.runStep(ctx, s, plan.steps[i+1:], done)
		done.record(result)
		if err == nil && result.checkpoint && execution.Checkpoint != nil {
			err = execution.Checkpoint(ctx, done.outcome())
		}
		if err != nil {
			return done.outcome(), a.maskError(err)
		}
	}
	return done.outcome(), nil
}

// executor runs the steps of one plan. A step reads the journal and returns a result, which Execute adds to the
// journal.
type executor struct {
	applier   *Applier
	plan      *Plan
	execution Execution
	recent    *recentWrites
}

func (e executor) runStep(ctx context.Context, s step, later []step, done *journal) (stepResult, error) {
	deferred := filter(s.operations, operation.isDeferred)
	if len(deferred) == 0 && (s.kind == stepRetryDryRun || s.kind == stepFinalDryRun) {
		return stepResult{}, nil
	}
	switch s.kind {
	case stepWrite:
		return e.writeAll(ctx, filter(s.operations, func(op operation) bool { return op.isReadyToWrite() && !done.written.Has(op.ID) }))
	case stepRetryDryRun:
		return e.retryDeferredDryRuns(ctx, deferred, sync.OnceValue(func() []operation { return done.pendingChanges(later) }))
	case stepFinalDryRun:
		return e.finishDeferredDryRuns(ctx, deferred)
	case stepReplanDeleted:
		return e.replanDeleted(ctx, s.operations)
	case stepPrepareMigration:
		return stepResult{}, e.prepareMigrations(ctx, s.operations)
	case stepPrepareMembership:
		return stepResult{}, e.prepareNewMemberships(ctx, s.operations)
	case stepHooks:
		return e.runHooks(ctx, s.event, s.operations)
	case stepDeletePods:
		return stepResult{changes: e.applier.deletePods(ctx, s.operations)}, nil
	case stepReportWritten:
		if e.execution.Written != nil {
			e.execution.Written(done.outcome().Inventory)
		}
	case stepResize:
		return e.resize(ctx, s.operations)
	case stepWait:
		if e.execution.Wait && !done.healthy {
			return e.wait(ctx, s, done)
		}
	case stepDeletePredecessors:
		return e.deletePredecessors(ctx, s.operations)
	case stepPrune:
		return e.prune(ctx, done.withHookObjects(s.operations))
	}
	return stepResult{}, nil
}

// resize runs the resizers. The steps that a resizer took before it failed are part of the result too.
func (e executor) resize(ctx context.Context, sets []operation) (stepResult, error) {
	options := ResizeOptions{Wait: e.execution.Wait, ReadOnly: e.execution.ReadOnly, Report: e.applier.reportMasked}
	changes, errs := runConcurrently(ctx, sets, func(op operation) (Change, error) {
		taken, err := e.applier.Resizers[op.next.Membership].Resize(ctx, op.ID, options)
		return taken.toChange(op), op.wrapError(err)
	})
	return stepResult{changes: filter(changes, Change.hasAction)}, errors.Join(errs...)
}

func (c Change) hasAction() bool { return c.Action != "" }
