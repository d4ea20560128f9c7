package apply

import (
	"context"
	"slices"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/apierr"
)

// dryRunAgain takes again the verdicts that were put off. It waits for nothing that is down, since the pending changes
// may hold the cure, and leaves open a refusal that they could lift.
func (e executor) dryRunAgain(ctx context.Context, open []operation, pending func() []operation) (stepResult, error) {
	p, leaving := e.newPlanner(ctx), e.plan.leaving()
	return e.replanAll(ctx, p, open, func(op operation) error {
		_, err := p.reasonToPutOff(ctx, op, func() []operation { return precede(pending(), op) }, leaving)
		return err
	})
}

// dryRunLast leaves no verdict open.
func (e executor) dryRunLast(ctx context.Context, open []operation) (stepResult, error) {
	result, err := e.replanAll(ctx, e.newPlanner(ctx), open, func(op operation) error {
		if apierr.Classify(op.open) == apierr.NoDryRun { // Only the write can tell.
			return nil
		}
		obstacle, _ := obstacleTo(op, e.plan.leaving())
		return withWayOut(op.open, obstacle)
	})
	for i := range result.replanned {
		result.replanned[i].open = nil
	}
	return result, err
}

// findDeleted plans anew each object that is no longer the one that was planned for.
func (e executor) findDeleted(ctx context.Context, operations []operation) (stepResult, error) {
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
		return state.unknown == nil && (!state.exists() || state.meta.UID != op.meta.UID)
	})
	return e.replanAll(ctx, e.newPlanner(ctx), deleted, func(operation) error { return nil })
}

func (e executor) newPlanner(ctx context.Context) planner {
	return e.applier.newPlanner(ctx, e.plan.desired, e.plan.survey, e.plan.options)
}

// replanAll plans objects again, as the cluster is now. judge says whether one whose verdict is still open is refused.
func (e executor) replanAll(ctx context.Context, p planner, operations []operation, judge func(operation) error) (stepResult, error) {
	replanned, err := collect(ctx, operations, func(planned operation) (op operation, err error) {
		err = e.retry(ctx, planned, func(schemaMayBeStale bool) error {
			p := p
			p.schemaMayBeStale = schemaMayBeStale
			if op, err = p.replan(ctx, planned); err != nil || !op.isOpen() {
				return err
			}
			return planned.failure(judge(op))
		})
		for _, warned := range op.warnings {
			if !slices.Contains(planned.warnings, warned) {
				e.applier.reportMasked(warned)
			}
		}
		return op, err
	})
	// What a successor needs to know of an object is stored before that is deleted.
	replaces := slices.ContainsFunc(replanned, func(op operation) bool { return op.Action == Replace })
	return stepResult{replanned: replanned, checkpoint: replaces}, err
}

func (p planner) replan(ctx context.Context, planned operation) (operation, error) {
	resource, err := p.applier.resolve(ctx, planned)
	state := liveState{unknown: err}
	if err == nil {
		if state, err = p.applier.getState(ctx, resource, planned.ID); err != nil {
			return planned, planned.failure(err)
		}
	}
	state.resource = resource
	op, err := p.planObject(ctx, planned.want, state)
	op.stage = planned.stage
	return op, err
}

// resolve finds the resource of an object whose API was unavailable when it was desired.
func (a *Applier) resolve(ctx context.Context, op operation) (cluster.Resource, error) {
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

// leaving returns the operations on what has left the chart.
func (p *Plan) leaving() []operation {
	var leaving []operation
	for _, s := range p.steps {
		if s.kind == stepPrune {
			leaving = append(leaving, s.operations...)
		}
	}
	return leaving
}
