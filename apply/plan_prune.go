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

// leftovers splits the entries that are no longer desired into those to prune and those of hooks.
func (p planner) leftovers() (leaving, hooks Inventory) {
	for _, entry := range p.survey.inventory {
		switch {
		case p.desired.byID[entry.ID] != nil || entry.Role == Borrowed || slices.Contains(p.options.Forget, entry.ID):
		case p.options.Delete:
			leaving = append(leaving, entry)
		case entry.Role == Hooked:
			hooks = append(hooks, entry)
		case slices.ContainsFunc(p.desired.hooks, func(hook *desiredObject) bool { return hook.id == entry.ID }):
			// The object has become a hook, and has not left the chart.
			hook := hookEntry(entry)
			hook.UID = entry.UID
			hooks = append(hooks, hook)
		default:
			leaving = append(leaving, entry)
		}
	}
	return leaving, hooks
}

func (p planner) prunesEverything(leaving Inventory) bool {
	rendered := slices.ContainsFunc(p.desired.objects, func(want *desiredObject) bool { return !want.fromCRDs })
	return !p.options.Delete && !rendered && slices.ContainsFunc(leaving, func(entry Entry) bool { return entry.Role != Kept })
}

// planPrunes leaves Namespaces and CRDs for last, since they must stay for whatever stays in them.
func (p planner) planPrunes(ctx context.Context, leaving Inventory, states map[manifest.ID]liveState) ([]operation, error) {
	if len(leaving) == 0 {
		return nil, nil
	}
	var wanted []operation
	wantedUIDs := sets.New[types.UID]()
	for _, want := range p.desired.objects {
		if live := states[want.id].meta; live != nil {
			wanted = append(wanted, operation{Change: Change{ID: want.id}, meta: live})
			wantedUIDs.Insert(live.UID)
		}
	}
	leaving = filter(leaving, func(entry Entry) bool {
		state := states[entry.ID]
		// Two API groups may serve one object, and the chart may have moved from one to the other.
		moved := state.meta != nil && wantedUIDs.Has(state.meta.UID)
		return !moved && p.remainsToPrune(entry, state)
	})
	plan := func(entries Inventory, staying []operation) ([]operation, error) {
		owned, err := p.dependentsAmong(ctx, slices.Concat(wanted, staying))
		if err != nil {
			return nil, err
		}
		return collect(ctx, entries, func(entry Entry) (operation, error) {
			op, err := p.planPrune(ctx, entry, states[entry.ID], staying, owned)
			return op, op.failure(err)
		})
	}
	stays := func(op operation) bool { return op.Action != Prune }
	holders, contents := partition(leaving, func(entry Entry) bool { return isFoundation(entry.ID) })
	contentOps, contentErr := plan(contents, nil)
	if staying := filter(contentOps, stays); slices.ContainsFunc(staying, operation.hasOwner) { // Its owner has to stay too.
		contentOps, contentErr = plan(contents, staying)
	}
	holderOps, holderErr := plan(holders, filter(contentOps, stays))

	operations := slices.Concat(contentOps, holderOps)
	slices.SortFunc(operations, func(a, b operation) int { return a.Compare(b.ID) })
	return operations, errors.Join(contentErr, holderErr)
}

// remainsToPrune is false for an entry that is simply forgotten: its object is gone, going, or someone else's now.
func (p planner) remainsToPrune(entry Entry, state liveState) bool {
	switch {
	case state.unknown != nil:
		return true
	case state.meta == nil || !p.owner.owns(state.meta, entry) && !p.owner.inherits(state.meta, entry):
		return false
	default:
		// A custom resource that an earlier run gave up on must still go before its controller does.
		return state.exists() || !kinds.BuiltIn(entry.GroupKind()) && entry.Role != Kept
	}
}

// planPrune decides what becomes of an object that has left the chart.
func (p planner) planPrune(ctx context.Context, entry Entry, state liveState, staying []operation, owned dependents) (operation, error) {
	op := operation{Change: Change{ID: entry.ID}, resource: state.resource, meta: state.meta, stage: stagePrune, was: entry, next: entry}
	if state.unknown != nil {
		op.resource, _ = p.applier.resourceFor(entry)
		op.next.Recheck = true
		return op.warned("not pruned yet: %v", state.unknown), nil
	}
	op.next.Hash = ""
	if state.exists() {
		object := p.leavingObject(ctx, op, staying)
		object.owned = owned
		verdict, err := askGuards(object)
		if err != nil || verdict.reason != "" {
			return p.keep(op, verdict), err
		}
	}
	op.Action = Prune
	if op.next.Role == Kept {
		op.next.Role = Applied
	}
	return op, nil
}

// keep tells of a kept object once, and again whenever the user asks for it to go.
func (p planner) keep(op operation, verdict keeping) operation {
	op.next.Role, op.next.Recheck, op.next.Withheld, op.next.Dropped = Kept, false, nil, nil
	if op.was.Role == Inherited || op.was.Restored {
		op.next.UID, op.next.Restored = op.meta.UID, false
	}
	if op.was.Role != Kept || p.options.Delete || p.options.AllowDelete.Matches(op.ID) {
		op.Action, op.Note = Keep, verdict.reason
		if verdict.overridable {
			op.Needs = Consent{ToDelete, op.ID}
		}
	}
	return op
}
