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
	// Wait holds back the later hooks and the prune until every object is healthy.
	Wait bool
	// HookPatience, if set, runs those hooks anyway once nothing has made progress for that long, and then waits on.
	// Some charts' pods need them, as for a database's migration.
	HookPatience time.Duration
	// TestLogs reports the logs of tests that pass too.
	TestLogs bool
	// ReadOnly is for a plan with no changes, whose caller holds no lock. Where a write turns out to be needed after
	// all, Execute returns [ErrPlanOutdated].
	ReadOnly bool

	// Checkpoint, if set, is given the outcome so far, whenever a crash would otherwise lose something of it.
	Checkpoint func(context.Context, Outcome) error
	// Written, if set, is called once the objects are written, before any resize or wait.
	Written func(Inventory)
}

// Outcome is what was really done, whether or not all went well.
type Outcome struct {
	// Changes are those that were made. They differ from the plan's after a failure, and where a verdict was open.
	Changes []Change
	// Inventory is what the next apply needs.
	Inventory Inventory
	// HooksRan lists the events whose hooks have all succeeded, which a run that resumes need not repeat.
	HooksRan []manifest.HookEvent
}

// Execute takes a plan's steps in order, until one fails or the context ends. It does not care what kind of plan that
// is. Store [Plan.Inventory] before it, and the outcome's after it, also beside an error.
func (a *Applier) Execute(ctx context.Context, plan *Plan, execution Execution) (Outcome, error) {
	for _, warned := range plan.warnings {
		a.report(warned)
	}
	e := executor{applier: a, plan: plan, execution: execution, recent: &recentWrites{}}
	done := newJournal(plan)
	for i, s := range plan.steps {
		s.operations = done.latest(s.operations)
		result, err := e.take(ctx, s, plan.steps[i+1:], done)
		done.record(result)
		if err == nil && result.checkpoint && execution.Checkpoint != nil {
			err = execution.Checkpoint(ctx, done.outcome())
		}
		if err != nil {
			return done.outcome(), a.masked(err)
		}
	}
	return done.outcome(), nil
}

// executor takes steps. Each reads the journal and returns a result, which Execute then records.
type executor struct {
	applier   *Applier
	plan      *Plan
	execution Execution
	recent    *recentWrites
}

func (e executor) take(ctx context.Context, s step, later []step, done *journal) (stepResult, error) {
	due := func(op operation) bool { return op.isDue() && !done.written.Has(op.ID) }
	open := filter(s.operations, operation.isOpen)
	if len(open) == 0 && (s.kind == stepDryRun || s.kind == stepLastDryRun) {
		return stepResult{}, nil
	}
	switch s.kind {
	case stepWrite:
		return e.writeAll(ctx, filter(s.operations, due))
	case stepDryRun:
		return e.dryRunAgain(ctx, open, sync.OnceValue(func() []operation { return done.pendingChanges(later) }))
	case stepLastDryRun:
		return e.dryRunLast(ctx, open)
	case stepFindDeleted:
		return e.findDeleted(ctx, s.operations)
	case stepMigrate:
		return stepResult{}, e.prepareMigrations(ctx, s.operations)
	case stepFound:
		return stepResult{}, e.prepareFoundings(ctx, s.operations)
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
	case stepRemove:
		return e.remove(ctx, s.operations)
	case stepPrune:
		return e.prune(ctx, done.withHookObjects(s.operations))
	}
	return stepResult{}, nil
}

func (e executor) resize(ctx context.Context, sets []operation) (stepResult, error) {
	type attempt struct {
		change Change
		err    error
	}
	options := ResizeOptions{Wait: e.execution.Wait, ReadOnly: e.execution.ReadOnly, Report: e.applier.reportMasked}
	attempts, err := collect(ctx, sets, func(op operation) (attempt, error) {
		taken, err := e.applier.Resizers[op.next.Membership].Resize(ctx, op.ID, options)
		return attempt{taken.change(op), op.failure(err)}, nil
	})
	var result stepResult
	for _, one := range attempts {
		if one.change.Action != "" {
			result.changes = append(result.changes, one.change)
		}
		err = errors.Join(err, one.err)
	}
	return result, err
}
