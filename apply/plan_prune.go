package apply

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// undesiredEntries returns the inventory entries that are no longer desired, split into obsolete objects and old hooks.
func (p planner) undesiredEntries() (obsolete, hooks Inventory) {
	for _, entry := range p.survey.inventory {
		switch {
		case p.desired.byID[entry.ID] != nil || entry.Role == Borrowed || slices.Contains(p.options.Forget, entry.ID):
		case p.options.Delete:
			obsolete = append(obsolete, entry)
		case entry.Role == Hooked:
			hooks = append(hooks, entry)
		case slices.ContainsFunc(p.desired.hooks, func(hook *desiredObject) bool { return hook.id == entry.ID }):
			// The object is still in the chart, but has become a hook.
			hook := hookEntry(entry)
			hook.UID = entry.UID
			hooks = append(hooks, hook)
		default:
			obsolete = append(obsolete, entry)
		}
	}
	return obsolete, hooks
}

func (p planner) prunesEverything(obsolete Inventory) bool {
	rendered := slices.ContainsFunc(p.desired.objects, func(want *desiredObject) bool { return !want.fromCRDs })
	return !p.options.Delete && !rendered && slices.ContainsFunc(obsolete, func(entry Entry) bool { return entry.Role != Kept })
}

// planPrunes decides for each obsolete object whether it is pruned or kept. Namespaces and CRDs are decided last, because
// they must be kept if they contain an object that is kept.
func (p planner) planPrunes(ctx context.Context, obsolete Inventory, states map[manifest.ID]liveState) ([]operation, error) {
	if len(obsolete) == 0 {
		return nil, nil
	}
	var wanted []operation
	wantedUIDs := sets.New[types.UID]()
	for _, want := range p.desired.objects {
		if live := states[want.id].meta; live != nil {
			wanted = append(wanted, operation{Change: Change{ID: want.id}, liveMeta: live})
			wantedUIDs.Insert(live.UID)
		}
	}
	obsolete = filter(obsolete, func(entry Entry) bool {
		state := states[entry.ID]
		// Two API groups may serve the same object, and the chart may have moved from one group to the other.
		moved := state.meta != nil && wantedUIDs.Has(state.meta.UID)
		return !moved && p.needsPruning(entry, state)
	})
	plan := func(entries Inventory, kept []operation) ([]operation, error) {
		dependents, err := p.indexByOwner(ctx, slices.Concat(wanted, kept))
		if err != nil {
			return nil, err
		}
		return collectSuccesses(ctx, entries, func(entry Entry) (operation, error) {
			op, err := p.planPrune(ctx, entry, states[entry.ID], kept, dependents)
			return op, op.wrapError(err)
		})
	}
	isKept := func(op operation) bool { return op.Action != Prune }
	containers, contents := partition(obsolete, func(entry Entry) bool { return isPrerequisite(entry.ID) })
	contentOps, contentErr := plan(contents, nil)
	if kept := filter(contentOps, isKept); slices.ContainsFunc(kept, operation.hasOwner) {
		// The owner of a kept object must be kept too, so plan again now that the kept objects are known.
		contentOps, contentErr = plan(contents, kept)
	}
	containerOps, containerErr := plan(containers, filter(contentOps, isKept))

	operations := slices.Concat(contentOps, containerOps)
	slices.SortFunc(operations, func(a, b operation) int { return a.Compare(b.ID) })
	return operations, errors.Join(contentErr, containerErr)
}

// needsPruning returns false if the entry can simply be dropped, because its object is gone, is terminating or has a
// new owner.
func (p planner) needsPruning(entry Entry, state liveState) bool {
	switch {
	case state.readErr != nil:
		return true
	case state.meta == nil || !p.owner.owns(state.meta, entry) && !p.owner.inherits(state.meta, entry):
		return false
	default:
		// A custom resource that is still terminating is pruned again, so that its controller is not deleted before it
		// is gone.
		return state.exists() || !kinds.BuiltIn(entry.GroupKind()) && entry.Role != Kept
	}
}

// planPrune asks the guards whether one obsolete object is pruned or kept.
func (p planner) planPrune(ctx context.Context, entry Entry, state liveState, kept []operation, dependents dependentsByOwner) (operation, error) {
	op := operation{Change: Change{ID: entry.ID}, resource: state.resource, liveMeta: state.meta, stage: stagePrune, previous: entry, next: entry}
	if state.readErr != nil {
		op.resource, _ = p.applier.resourceFor(entry)
		op.next.Recheck = true
		return op.withWarning("not pruned yet: %v", state.readErr), nil
	}
	op.next.Hash = ""
	if state.exists() {
		input := p.newGuardInput(ctx, op, kept)
		input.dependents = dependents
		result, err := runGuards(input)
		if err != nil || result.reason != "" {
			return p.planKeep(op, result), err
		}
	}
	op.Action = Prune
	if op.next.Role == Kept {
		op.next.Role = Applied
	}
	return op, nil
}

// planKeep records an object as kept. That is reported as a change the first time, and whenever the user asks to delete it.
func (p planner) planKeep(op operation, result guardResult) operation {
	op.next.Role = Kept
	// A kept object is never applied again, so there is nothing to retry.
	op.next.Recheck, op.next.Withheld, op.next.Dropped = false, nil, nil
	if op.previous.Role == Inherited || op.previous.Restored {
		op.next.UID = op.liveMeta.UID
		op.next.Restored = false
	}
	if op.previous.Role != Kept || p.options.Delete || p.options.AllowDelete.Matches(op.ID) {
		op.Action, op.Note = Keep, result.reason
		if result.overridable {
			op.Needs = Consent{ToDelete, op.ID}
		}
	}
	return op
}
