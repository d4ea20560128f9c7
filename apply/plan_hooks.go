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
	return inHelmsOrder(filter(p.desired.hooks, func(hook *desiredObject) bool { return hook.RunsAt(event) }))
}

// inHelmsOrder sorts hooks by weight, then by name, and then as they were rendered.
func inHelmsOrder(hooks []*desiredObject) []*desiredObject {
	return slices.SortedStableFunc(slices.Values(hooks), func(a, b *desiredObject) int {
		return cmp.Or(cmp.Compare(a.HookWeight(), b.HookWeight()), cmp.Compare(a.id.Name, b.id.Name))
	})
}

// desiredTests returns the hooks of the test event, if they are to run.
func (p planner) desiredTests() ([]*desiredObject, error) {
	if !p.options.Test {
		return nil, nil
	}
	defined := definedResources(p.desired.Objects())
	tests, err := prepareAll(p.desired.tests, func(test *manifest.Object) (*desiredObject, error) {
		return p.applier.prepare(test, false, defined)
	})
	if err != nil {
		return nil, err
	}
	return inHelmsOrder(slices.Concat(tests, p.hooksAt(manifest.Test))), nil
}

// PlanTests plans a run of the test hooks alone. The release's other objects stay as they are.
func (a *Applier) PlanTests(ctx context.Context, desired *Desired, options Options) (*Plan, error) {
	options.Test = true
	began, survey := time.Now(), &Survey{owner: a.owner(), server: a.API.Version, inventory: a.Previous}
	p := a.newPlanner(ctx, desired, survey, options)
	hooks, err := p.desiredTests()
	if err != nil {
		return nil, a.masked(err)
	}
	states, err := p.completeSurvey(ctx, hooks, nil)
	if err != nil {
		return nil, a.masked(err)
	}
	tests, err := p.planHooks(ctx, manifest.Test, hooks, states)
	if err != nil {
		return nil, a.masked(err)
	}
	return &Plan{
		steps:   []step{{kind: stepHooks, operations: tests, event: manifest.Test}},
		intent:  draft{oldHooks: a.Previous, tests: tests}.intent(false),
		options: p.options, desired: desired, survey: survey, began: began,
	}, nil
}

func (p planner) planHooks(ctx context.Context, event manifest.HookEvent, hooks []*desiredObject, states map[manifest.ID]liveState) ([]operation, error) {
	return collect(ctx, hooks, func(hook *desiredObject) (operation, error) {
		op := p.newOperation(hook, states[hook.id])
		op.Action, op.Note, op.request.lenient = RunHook, string(event), true
		op, err := p.planHook(ctx, op, event)
		return op, objectError(hook.id, hook.Source, err)
	})
}

// planHook makes sure that a hook is valid, and would cost no data and displace nothing of a stranger's.
func (p planner) planHook(ctx context.Context, op operation, event manifest.HookEvent) (operation, error) {
	if live := op.meta; live != nil && !p.owner.owns(live, op.was) && !p.options.Adopt {
		// Helm marks no owner on a hook's object, and leaves it behind.
		leftByHelm := live.Annotations[manifest.HookAnnotation] != "" && p.owner.otherRelease(live) == ""
		if !leftByHelm {
			return op, p.owner.refuseStrangers(op.ID, live)
		}
	}
	if event == manifest.Test && p.mustStay(op.ID) {
		return op, errors.New("the test has the name of one of the release's objects, and would replace it")
	}
	if op.meta != nil && op.GroupKind() == kinds.CRD {
		verdict, err := p.guardHookCRD(ctx, op)
		if err != nil {
			return op, err
		} else if verdict.skip != "" {
			return op.untouched().warned("%s", verdict.skip), nil
		}
	}
	if !p.options.Upgrade && !p.options.Preview || op.resource.Resource == "" {
		return op, nil
	}
	return p.checkCreation(ctx, op)
}

// mustStay reports an object that the release has or keeps. A run of the tests alone knows those only from the inventory.
func (p planner) mustStay(id manifest.ID) bool {
	was, listed := p.was[id]
	testsAlone := len(p.desired.objects) == 0
	return p.desired.byID[id] != nil || listed && was.Role != Hooked && (testsAlone || was.Role == Kept || was.Keep)
}

func (p planner) guardHookCRD(ctx context.Context, op operation) (verdict, error) {
	live, err := p.applier.get(ctx, op.resource, op.ID)
	if err != nil {
		return verdict{}, cluster.IgnoreNotFound(err)
	}
	op.request.live = live
	return guardCRD(p.liveObject(ctx, op, nil))
}

// restoreAfterHooks creates anew each object that an earlier hook of the same name displaces.
func (p planner) restoreAfterHooks(objects, hooks []operation) []operation {
	restored := slices.Clone(objects)
	for i, op := range restored {
		if slices.ContainsFunc(hooks, func(hook operation) bool { return hook.ID == op.ID }) && !kinds.HoldsData(op.GroupKind()) {
			restored[i] = p.newOperation(op.want, liveState{})
			restored[i].Action, restored[i].Note, restored[i].After = Create, "after the hook of the same name", op.want.Object
		}
	}
	return restored
}
