package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

func hookEntry(entry Entry) Entry {
	return Entry{ID: entry.ID, Version: entry.Version, Resource: entry.Resource, Role: Hooked}
}

func (p planner) hooksAt(event manifest.HookEvent) []*desiredObject {
	return sortHooks(filter(p.desired.hooks, func(hook *desiredObject) bool { return hook.RunsAt(event) }))
}

// sortHooks orders hooks as Helm does: by weight, then by name, then in the order of rendering.
func sortHooks(hooks []*desiredObject) []*desiredObject {
	return slices.SortedStableFunc(slices.Values(hooks), func(a, b *desiredObject) int {
		return cmp.Or(cmp.Compare(a.HookWeight(), b.HookWeight()), cmp.Compare(a.id.Name, b.id.Name))
	})
}

// desiredTests returns the hooks of the test event, if they are to run.
func (p planner) desiredTests() ([]*desiredObject, error) {
	if !p.options.Test {
		return nil, nil
	}
	defined := resourcesDefinedBy(p.desired.Objects())
	tests, err := prepareAll(p.desired.tests, func(test *manifest.Object) (*desiredObject, error) {
		return p.applier.prepareObject(test, false, defined)
	})
	if err != nil {
		return nil, err
	}
	return sortHooks(slices.Concat(tests, p.hooksAt(manifest.Test))), nil
}

// PlanTests plans a run of the test hooks alone. The release's other objects stay as they are.
func (a *Applier) PlanTests(ctx context.Context, desired *Desired, options Options) (*Plan, error) {
	options.Test = true
	startedAt := time.Now()
	survey := &Survey{owner: a.owner(), server: a.API.Version, inventory: a.Previous}
	p := a.newPlanner(ctx, desired, survey, options)
	hooks, err := p.desiredTests()
	if err != nil {
		return nil, a.maskError(err)
	}
	states, err := p.completeSurvey(ctx, hooks, nil)
	if err != nil {
		return nil, a.maskError(err)
	}
	tests, err := p.planHooks(ctx, manifest.Test, hooks, states)
	if err != nil {
		return nil, a.maskError(err)
	}
	steps := []step{{kind: stepHooks, operations: tests, event: manifest.Test}}
	return &Plan{
		steps: steps, changes: changesOf(steps),
		pendingEntries: draft{oldHooks: a.Previous, tests: tests}.pendingEntries(false),
		options:        p.options, desired: desired, survey: survey, startedAt: startedAt,
	}, nil
}

func (p planner) planHooks(ctx context.Context, event manifest.HookEvent, hooks []*desiredObject, states map[manifest.ID]liveState) ([]operation, error) {
	return collectSuccesses(ctx, hooks, func(hook *desiredObject) (operation, error) {
		op := p.newOperation(hook, states[hook.id])
		op.Action, op.Note = RunHook, string(event)
		op.request.lenient = true
		op, err := p.planHook(ctx, op, event)
		return op, objectError(hook.id, hook.Source, err)
	})
}

// planHook checks that a hook is valid, and that running it would neither lose data nor replace someone else's object.
func (p planner) planHook(ctx context.Context, op operation, event manifest.HookEvent) (operation, error) {
	if live := op.liveMeta; live != nil && !p.owner.owns(live, op.previous) && !p.options.Adopt {
		// Helm leaves a hook's object behind without marking its owner, so such an object can be replaced.
		leftByHelm := live.Annotations[manifest.HookAnnotation] != "" && p.owner.otherRelease(live) == ""
		if !leftByHelm {
			return op, p.owner.foreignOwnerError(op.ID, live)
		}
	}
	if event == manifest.Test && p.isReleaseObject(op.ID) {
		return op, errors.New("the test has the name of one of the release's objects, and would replace it")
	}
	if op.liveMeta != nil && op.GroupKind() == kinds.CRD {
		result, err := p.guardHookCRD(ctx, op)
		if err != nil {
			return op, err
		}
		if result.skipReason != "" {
			return op.asUnchanged().withWarning("%s", result.skipReason), nil
		}
	}
	if p.options.skipsCreationDryRuns() || op.resource.Resource == "" {
		return op, nil
	}
	return p.dryRunRecreation(ctx, op)
}

// isReleaseObject reports whether the release applies or keeps the object. A plan that only runs tests has no desired
// objects, so it relies on the inventory.
func (p planner) isReleaseObject(id manifest.ID) bool {
	if p.desired.byID[id] != nil {
		return true
	}
	entry, listed := p.previous[id]
	onlyTests := len(p.desired.objects) == 0
	return listed && entry.Role != Hooked && (onlyTests || entry.Role == Kept || entry.Keep)
}

func (p planner) guardHookCRD(ctx context.Context, op operation) (ruleResult, error) {
	live, err := p.applier.getObject(ctx, op.resource, op.ID)
	if err != nil {
		return ruleResult{}, cluster.IgnoreNotFound(err)
	}
	op.request.live = live
	return guardCRD(p.newRuleInput(ctx, op, nil))
}

// recreateDisplacedByHooks turns the operation on an object into a Create if a pre hook has the same name, because the
// hook replaces the live object.
func (p planner) recreateDisplacedByHooks(objects, hooks []operation) []operation {
	updated := slices.Clone(objects)
	for i, op := range updated {
		displaced := slices.ContainsFunc(hooks, func(hook operation) bool { return hook.ID == op.ID })
		if displaced && !kinds.HoldsData(op.GroupKind()) {
			create := p.newOperation(op.want, liveState{})
			create.Action, create.Note = Create, "after the hook of the same name"
			create.After = op.want.Object
			updated[i] = create
		}
	}
	return updated
}
