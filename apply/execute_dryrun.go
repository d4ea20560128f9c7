package apply

import (
	"context"
	"slices"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/apierr"
)

// retryDeferredDryRuns repeats the deferred dry runs. A dry run stays deferred if a pending change may still resolve its
// rejection. It does not wait for a webhook or an API that is down, because a pending change may be what fixes it.
func (e executor) retryDeferredDryRuns(ctx context.Context, deferred []operation, pending func() []operation) (stepResult, error) {
	p := e.newPlanner(ctx)
	obsolete := e.plan.obsolete()
	return e.replanAll(ctx, p, deferred, func(op operation) error {
		_, err := p.deferralReason(ctx, op, func() []operation { return changesBefore(pending(), op) }, obsolete)
		return err
	})
}

// finishDeferredDryRuns repeats the deferred dry runs for the last time. Any rejection is now an error.
func (e executor) finishDeferredDryRuns(ctx context.Context, deferred []operation) (stepResult, error) {
	result, err := e.replanAll(ctx, e.newPlanner(ctx), deferred, func(op operation) error {
		if apierr.Classify(op.deferredBy) == apierr.NoDryRun { // A webhook supports no dry run, so the write has to decide.
			return nil
		}
		blocker, _ := findBlocker(op, e.plan.obsolete())
		return withBlockerHint(op.deferredBy, blocker)
	})
	for i := range result.replanned {
		result.replanned[i].deferredBy = nil
	}
	return result, err
}

// replanDeleted plans again the objects that have been deleted or recreated since the plan, typically by a hook's Job.
func (e executor) replanDeleted(ctx context.Context, operations []operation) (stepResult, error) {
	var entries []Entry
	for _, op := range operations {
		entries = append(entries, entryFor(op.want))
	}
	states, err := e.applier.readStates(ctx, entries, true)
	if err != nil {
		return stepResult{}, err
	}
	deleted := filter(operations, func(op operation) bool {
		state := states[op.ID]
		return state.readErr == nil && (!state.exists() || state.meta.UID != op.liveMeta.UID)
	})
	return e.replanAll(ctx, e.newPlanner(ctx), deleted, func(operation) error { return nil })
}

func (e executor) newPlanner(ctx context.Context) planner {
	return e.applier.newPlanner(ctx, e.plan.desired, e.plan.survey, e.plan.options)
}

// replanAll plans the objects again against the current state of the cluster. For an operation whose dry run is deferred
// again, checkDeferral returns an error if the deferral is not acceptable.
func (e executor) replanAll(ctx context.Context, p planner, operations []operation, checkDeferral func(operation) error) (stepResult, error) {
	replanned, err := collectSuccesses(ctx, operations, func(planned operation) (operation, error) {
		var op operation
		err := e.retry(ctx, planned, func(schemaMayBeStale bool) (err error) {
			p := p
			p.schemaMayBeStale = schemaMayBeStale
			op, err = p.replan(ctx, planned)
			if err != nil || !op.isDeferred() {
				return err
			}
			return planned.wrapError(checkDeferral(op))
		})
		e.reportNewWarnings(op.warnings, planned)
		return op, err
	})
	// The inventory must record a replacement, with the replica count to carry over, before the old object is deleted.
	replaces := slices.ContainsFunc(replanned, func(op operation) bool { return op.Action == Replace })
	return stepResult{replanned: replanned, checkpoint: replaces}, err
}

// reportNewWarnings reports the warnings that the plan has not already reported for the operation.
func (e executor) reportNewWarnings(warnings []Event, planned operation) {
	for _, warning := range warnings {
		if !slices.Contains(planned.warnings, warning) {
			e.applier.reportMasked(warning)
		}
	}
}

func (p planner) replan(ctx context.Context, planned operation) (operation, error) {
	resource, err := p.applier.discoverResource(ctx, planned)
	state := liveState{readErr: err}
	if err == nil {
		state, err = p.applier.getState(ctx, resource, planned.ID)
		if err != nil {
			return planned, planned.wrapError(err)
		}
	}
	state.resource = resource
	op, err := p.planObject(ctx, planned.want, state)
	op.stage = planned.stage
	return op, err
}

// discoverResource returns the operation's resource. It repeats discovery if the API was unavailable when the plan was
// made.
func (a *Applier) discoverResource(ctx context.Context, op operation) (cluster.Resource, error) {
	if op.resource.Resource != "" {
		return op.resource, nil
	}
	api, err := a.Cluster.Discover(ctx)
	if err != nil {
		return cluster.Resource{}, err
	}
	resource, served := api.Resource(op.want.GroupVersionKind())
	if !served {
		return resource, errUnavailable
	}
	return resource, nil
}

// obsolete returns the operations on the objects that have left the chart.
func (p *Plan) obsolete() []operation {
	var obsolete []operation
	for _, s := range p.steps {
		if s.kind == stepPrune {
			obsolete = append(obsolete, s.operations...)
		}
	}
	return obsolete
}
