package apply

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/manifest"
)

// stepResult is what one step has done, even if it then failed.
type stepResult struct {
	changes []Change
	// entries replace the inventory entries with the same ID.
	entries []Entry
	written []manifest.ID
	// deleted lists the pruned objects, and deletedHooks the hook objects that a delete policy removed.
	deleted, deletedHooks []manifest.ID
	// replanned operations replace the plan's operations in later steps.
	replanned []operation
	// hookObjects holds the metadata of the objects that were written for hooks.
	hookObjects map[manifest.ID]*metav1.PartialObjectMetadata
	hooksRan    []manifest.HookEvent
	healthy     bool
	// checkpoint asks for the outcome to be stored before the next step.
	checkpoint bool
}

// journal accumulates the results of the steps so far. It is only modified between steps.
type journal struct {
	changes     []Change
	entries     map[manifest.ID]Entry
	written     sets.Set[manifest.ID]
	replanned   map[manifest.ID]operation
	hookObjects map[manifest.ID]*metav1.PartialObjectMetadata
	hooksRan    []manifest.HookEvent
	healthy     bool
}

func newJournal(plan *Plan) *journal {
	return &journal{
		entries: maps.Clone(plan.pendingEntries), written: sets.New[manifest.ID](),
		replanned: map[manifest.ID]operation{}, hookObjects: map[manifest.ID]*metav1.PartialObjectMetadata{},
	}
}

func (j *journal) record(result stepResult) {
	j.changes = append(j.changes, result.changes...)
	j.hooksRan = append(j.hooksRan, result.hooksRan...)
	j.healthy = j.healthy || result.healthy
	j.written.Insert(result.written...)
	maps.Copy(j.hookObjects, result.hookObjects)
	for _, op := range result.replanned {
		j.replanned[op.ID] = op
		j.entries[op.ID] = op.pendingEntry()
	}
	for _, entry := range result.entries {
		j.entries[entry.ID] = entry
	}
	for _, id := range result.deleted {
		delete(j.entries, id)
	}
	for _, id := range result.deletedHooks {
		if j.entries[id].Role == Hooked { // An object of the chart may have the same name.
			delete(j.entries, id)
		}
	}
}

func (j *journal) outcome() Outcome {
	return Outcome{Changes: slices.Clone(j.changes), Inventory: sortedInventory(j.entries), HooksRan: slices.Clone(j.hooksRan)}
}

// withReplanned returns the operations, with each that has been planned again replaced by its latest version.
func (j *journal) withReplanned(operations []operation) []operation {
	if len(j.replanned) == 0 {
		return operations
	}
	latest := slices.Clone(operations)
	for i, op := range latest {
		if replanned, found := j.replanned[op.ID]; found && op.want == replanned.want {
			latest[i] = replanned
		}
	}
	return latest
}

// pendingChanges lists the writes and the early deletions that the later steps have yet to make.
func (j *journal) pendingChanges(later []step) []operation {
	var pending []operation
	for _, s := range later {
		if s.kind == stepWrite || s.kind == stepDeletePredecessors {
			pending = append(pending, filter(j.withReplanned(s.operations), func(op operation) bool { return op.Action != "" && !j.written.Has(op.ID) })...)
		}
	}
	return pending
}

// withHookObjects updates the prunes for objects that a hook has since recreated, because a delete is conditional on
// the UID.
func (j *journal) withHookObjects(prunes []operation) []operation {
	updated := slices.Clone(prunes)
	for i, op := range updated {
		if recreated := j.hookObjects[op.ID]; recreated != nil {
			updated[i].liveMeta = recreated
		}
	}
	return updated
}
