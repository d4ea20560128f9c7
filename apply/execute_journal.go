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
	// entries replace those of the same ID. gone lists objects that no longer exist, and cleanedUp hooks that do not.
	entries         []Entry
	written         []manifest.ID
	gone, cleanedUp []manifest.ID
	// replanned replace the plan's operations in later steps.
	replanned []operation
	// hookObjects holds what hooks have made.
	hookObjects map[manifest.ID]*metav1.PartialObjectMetadata
	hooksRan    []manifest.HookEvent
	healthy     bool
	// checkpoint asks for the outcome to be stored before the next step.
	checkpoint bool
}

// journal is the sum of the results so far. It changes only between steps.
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
		entries: maps.Clone(plan.intent), written: sets.New[manifest.ID](),
		replanned: map[manifest.ID]operation{}, hookObjects: map[manifest.ID]*metav1.PartialObjectMetadata{},
	}
}

func (j *journal) record(result stepResult) {
	j.changes, j.hooksRan = append(j.changes, result.changes...), append(j.hooksRan, result.hooksRan...)
	j.healthy = j.healthy || result.healthy
	j.written.Insert(result.written...)
	maps.Copy(j.hookObjects, result.hookObjects)
	for _, op := range result.replanned {
		j.replanned[op.ID], j.entries[op.ID] = op, op.pendingEntry()
	}
	for _, entry := range result.entries {
		j.entries[entry.ID] = entry
	}
	for _, id := range result.gone {
		delete(j.entries, id)
	}
	for _, id := range result.cleanedUp {
		if j.entries[id].Role == Hooked { // An object of the chart may have the same name.
			delete(j.entries, id)
		}
	}
}

func (j *journal) outcome() Outcome {
	return Outcome{Changes: slices.Clone(j.changes), Inventory: sorted(j.entries), HooksRan: slices.Clone(j.hooksRan)}
}

// latest returns the operations on the chart's objects as they were last planned.
func (j *journal) latest(operations []operation) []operation {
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

// pendingChanges lists the writes and removals that later steps have yet to make.
func (j *journal) pendingChanges(later []step) []operation {
	var pending []operation
	for _, s := range later {
		if s.kind == stepWrite || s.kind == stepRemove {
			pending = append(pending, filter(j.latest(s.operations), func(op operation) bool { return op.Action != "" && !j.written.Has(op.ID) })...)
		}
	}
	return pending
}

// withHookObjects aims each prune at what a hook has since made in its object's place.
func (j *journal) withHookObjects(prunes []operation) []operation {
	aimed := slices.Clone(prunes)
	for i, op := range aimed {
		if made := j.hookObjects[op.ID]; made != nil {
			aimed[i].meta = made
		}
	}
	return aimed
}
