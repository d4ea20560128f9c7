package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

const (
	// podCheckInterval is how often a wait lists pods, because a crashing pod does not show in its workload's status.
	podCheckInterval     = 2 * time.Second
	workloadsPerPodCheck = 10
	// maxDiagnosedObjects limits how many unhealthy objects get events and logs in the error.
	maxDiagnosedObjects = 5
)

var (
	errFailed  = errors.New("failed")
	errStalled = errors.New("nothing makes progress")
)

// Wait blocks until every object in the inventory is healthy. If the context ends first, or an object fails
// permanently, it returns an [UnhealthyError]. It never writes, and returns [ErrPlanOutdated] if only a write can help.
func (a *Applier) Wait(ctx context.Context, inventory Inventory) error {
	awaited := filter(inventory, func(entry Entry) bool { return entry.GroupKind() != kinds.CRD })
	_, err := a.waitUntilHealthy(ctx, inventory, awaited, waitOptions{readOnly: true})
	return a.maskError(err)
}

// wait runs a stepWait. CRDs are waited for only if this run wrote them, because they are large to read and stay
// established.
func (e executor) wait(ctx context.Context, s step, done *journal) (stepResult, error) {
	var inventory Inventory
	for _, op := range s.operations {
		inventory = append(inventory, done.entries[op.ID])
	}
	awaited := filter(inventory, func(entry Entry) bool { return entry.GroupKind() != kinds.CRD || done.written.Has(entry.ID) })
	options := waitOptions{readOnly: e.execution.ReadOnly}
	if s.event != "" {
		options.patience = e.execution.HookPatience
	}
	deleted, err := e.applier.waitUntilHealthy(ctx, inventory, awaited, options)
	result := stepResult{changes: deleted, healthy: err == nil}

	if errors.Is(err, errStalled) {
		e.applier.report(Event{Message: fmt.Sprintf("no progress for %s: running the %s hooks, which the pods may need", options.patience.Round(time.Second), s.event)})
		return result, nil
	}
	if unhealthy, found := errors.AsType[*UnhealthyError](err); found {
		unhealthy.PendingHooks = s.event
		for _, object := range unhealthy.Objects {
			entry := done.entries[object.ID]
			if object.Failed && entry.Run != "" {
				entry.Run = "" // The next apply must run a failed Job again, even if it has expired by then.
				result.entries = append(result.entries, entry)
			}
		}
	}
	return result, err
}

type waitOptions struct {
	readOnly bool
	// patience, if set, ends the wait with errStalled once nothing has made progress for that long.
	patience time.Duration
}

// waitUntilHealthy watches the awaited objects until all are healthy. It returns the broken pods that it deleted
// meanwhile.
func (a *Applier) waitUntilHealthy(ctx context.Context, inventory Inventory, awaited []Entry, options waitOptions) ([]Change, error) {
	checker, err := a.newHealthChecker(ctx, inventory)
	if err != nil {
		return nil, err
	}
	groups := checker.groupByScope(filter(awaited, func(entry Entry) bool { return !a.Readiness.NoWait.Matches(entry.ID) }))
	if len(groups) == 0 {
		return nil, nil
	}
	watching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	verdicts := checker.watchAll(watching, groups, stop)
	tracker := newHealthTracker(checker, groups)
	ticker := time.NewTicker(podCheckInterval)
	defer ticker.Stop()

	var deleted []Change
	for verdicts != nil {
		select {
		case verdict, open := <-verdicts:
			if !open {
				verdicts = nil
				break
			}
			tracker.record(verdict)
			if verdict.Final {
				stop(errFailed)
			}
		case <-ticker.C:
			tracker.checkPods(watching)
			broken := tracker.findBrokenPods(watching)
			switch {
			case len(broken) > 0 && options.readOnly:
				stop(ErrPlanOutdated)
			case len(broken) > 0:
				deleted = append(deleted, a.deletePods(watching, broken)...)
			case options.patience > 0 && time.Since(tracker.lastProgress) > options.patience:
				stop(errStalled)
			}
		}
	}

	switch cause := context.Cause(watching); {
	case len(tracker.unhealthy) == 0:
		return deleted, nil
	case errors.Is(cause, errStalled) || errors.Is(cause, ErrPlanOutdated):
		return deleted, cause
	default:
		return deleted, tracker.waitError(ctx, cause)
	}
}

// watchAll starts a watcher for each group, and sends every result to the returned channel. It closes the channel once
// each group has been healthy or the context has ended. If a watcher cannot read its objects, it stops the wait and
// sends a final result with the error for each of them.
func (c *healthChecker) watchAll(ctx context.Context, groups []entryGroup, stop context.CancelCauseFunc) <-chan checkResult {
	verdicts := make(chan checkResult)
	watchers := parallel.NewGroup(-1)
	for _, group := range groups {
		watchers.Go(func() error {
			waiting := sets.KeySet(group.entries)
			done, err := group.newWatcher(c.applier, func(entry Entry, live *manifest.Object) bool {
				verdict := c.check(ctx, group.scope, entry, live)
				if verdict.passes() {
					waiting.Delete(entry.Name)
				} else {
					waiting.Insert(entry.Name)
				}
				verdicts <- verdict
				return waiting.Len() == 0
			}).run(ctx, "")
			if done || err == nil {
				return nil
			}
			stop(err)
			for _, verdict := range group.unreadResults(err) {
				if waiting.Has(verdict.id.Name) {
					verdicts <- verdict
				}
			}
			return nil
		})
	}
	go func() {
		defer close(verdicts)
		if err := watchers.Wait(); err != nil {
			stop(err)
		}
	}()
	return verdicts
}
