package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// TestOptions say which tests run, and how.
type TestOptions struct {
	// Only names the test hooks to run, or is empty for all. Skip names test hooks not to run.
	Only, Skip manifest.Targets
	// Logs also reports the logs of tests that pass.
	Logs    bool
	Timeout time.Duration
}

// Test runs the test hooks that are stored with a release's current revision, in order, until one fails. It needs no
// chart, and works even if an operator runs the release. The result has one change for each test that has passed.
func (r *Runner) Test(ctx context.Context, namespace, name string, options TestOptions) (*Result, error) {
	return r.runAsWriter(ctx, namespace, name, cmp.Or(options.Timeout, DefaultTimeout), func(ctx context.Context, run *run) (*Result, error) {
		plan, err := run.planTests(ctx, options)
		if err != nil {
			return nil, err
		}
		if len(plan.Changes()) == 0 {
			return run.newResult(run.saved.record, nil), nil
		}
		// The tests' objects are added to the inventory, so that they are deleted with the release.
		intent := run.saved.record
		intent.Inventory = plan.Inventory()
		ctx, lock, err := run.acquireLock(ctx, intent)
		if err != nil {
			return nil, err
		}
		outcome, err := run.applier.Execute(ctx, plan, apply.Execution{TestLogs: options.Logs})
		next := intent.withOutcome(outcome)
		return run.newResult(next, outcome.Changes), lock.finishRun(ctx, next, err)
	})
}

// noTests is the test digest of a chart with no tests. An empty digest means that the tests were not stored.
const noTests = "none"

func testDigest(desired *apply.Desired) string {
	return cmp.Or(desired.TestDigest(), noTests)
}

func (r *run) planTests(ctx context.Context, options TestOptions) (*apply.Plan, error) {
	current := r.saved.current()
	switch {
	case !r.saved.hasRevision():
		return nil, notFoundError(r.store)
	case !current.Stored || current.State == Deleting:
		return nil, fmt.Errorf("revision %d of release %s is %s: apply it first", current.Number, r.store.Name, current.State)
	case current.Tests == "":
		return nil, fmt.Errorf("revision %d of release %s was stored without its tests: apply the chart again, which stores them", current.Number, r.store.Name)
	}
	stored, err := r.getRevision(ctx, current.Number)
	if err != nil {
		return nil, err
	}
	tests := slices.DeleteFunc(stored.objects, func(object *manifest.Object) bool { return !object.RunsAt(manifest.Test) })
	for _, target := range options.Only {
		if !slices.ContainsFunc(tests, func(test *manifest.Object) bool { return target.Matches(test.ID()) }) {
			return nil, fmt.Errorf("release %s has no test %s", r.store.Name, target)
		}
	}
	tests = slices.DeleteFunc(tests, func(test *manifest.Object) bool {
		return len(options.Only) > 0 && !options.Only.Matches(test.ID()) || options.Skip.Matches(test.ID())
	})
	desired, err := r.applier.Desire(tests, nil)
	if err != nil {
		return nil, newRefusedError(ctx, err, false)
	}
	plan, err := r.applier.PlanTests(ctx, desired, apply.Options{})
	if err != nil {
		return nil, newRefusedError(ctx, err, false)
	}
	return plan, nil
}
