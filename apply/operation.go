package apply

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// operation is the plan for one object. An empty Action means that nothing is done. It is passed by value, and its
// methods return a modified copy.
type operation struct {
	Change

	// want is nil for an obsolete object.
	want     *desiredObject
	resource cluster.Resource
	// liveMeta is the metadata of the live object when it was read, or nil if the object did not exist.
	liveMeta *metav1.PartialObjectMetadata
	stage    stage
	// previous is the inventory entry from the last apply. next is the entry to record once the operation is done.
	previous, next Entry

	request request
	// migration is set for a StatefulSet that is replaced while its pods keep running.
	migration *migration
	// deferredBy is set while the dry run is deferred. It is the apiserver's error, or errAwaitsPrerequisite.
	deferredBy error

	// deleteAfterSuccessor is set for a predecessor whose successor's dry run is deferred. The predecessor is then
	// deleted at the end of the stage, once the successor has been accepted and written.
	deleteAfterSuccessor bool

	adopts bool
	// approximate is set if a preview was not allowed to send a dry run.
	approximate bool
	warnings    []Event
}

func (op operation) writes() bool {
	return op.Action == Create || op.Action == Update || op.Action == Replace
}

func (op operation) isDeferred() bool {
	return op.deferredBy != nil
}

func (op operation) withWarning(format string, args ...any) operation {
	op.warnings = append(slices.Clip(op.warnings), newWarning(op.ID, format, args...))
	return op
}

// asUnchanged returns an operation that does nothing and keeps the previous inventory entry.
func (op operation) asUnchanged() operation {
	op.Change = Change{ID: op.ID}
	op.next = op.previous
	return op
}

// asUpToDate returns an operation that does nothing and records the live object as the result of applying the chart.
func (op operation) asUpToDate(server string) operation {
	op.Change = Change{ID: op.ID}
	op.next = op.appliedEntry(op.request, op.request.live, op.request.live, server)
	return op
}

// wrapError adds the object and its template to an error. It returns nil if err is nil.
func (op operation) wrapError(err error) error {
	return objectError(op.ID, op.Source, err)
}

// appliedEntry returns the inventory entry for an object that the apiserver has stored. The order of list items is taken
// from content rather than live, because the response to a write may hold only metadata.
func (op operation) appliedEntry(sent request, live metav1.Object, content *manifest.Object, server string) Entry {
	manager := sent.handover.Manager
	entry := op.next
	entry.UID = live.GetUID()
	entry.Fields = entry.fieldsHash(manager, live)
	entry.Replacing = nil
	entry.Withheld = sent.withheld
	if len(sent.dropped) > 0 {
		entry.Dropped, entry.DroppedBy = slices.Sorted(slices.Values(sent.dropped)), server
	}
	if live.GetGeneration() > 0 && kinds.BuiltIn(op.GroupKind()) && op.GroupKind() != kinds.CRD {
		entry.Order = fields.OrderHash(content, fields.OwnedBy(live.GetManagedFields(), manager))
	}
	if entry.Order != "" {
		entry.Generation = live.GetGeneration()
	}
	return entry
}

// pendingEntry returns the inventory entry to store until the operation is done. The entry of a write has no hash, so
// that the next run checks the object if this run is interrupted.
func (op operation) pendingEntry() Entry {
	if !op.writes() {
		return op.next
	}
	pending := op.previous
	pending.ID, pending.Version, pending.Resource = op.ID, op.next.Version, op.next.Resource
	pending.Hash = ""
	pending.Keep = op.previous.Keep || op.next.Keep
	pending.Replacing = op.next.Replacing
	pending.Appended = slices.Compact(slices.Sorted(slices.Values(slices.Concat(op.previous.Appended, op.next.Appended))))
	if op.Drift && op.Action != Replace && op.previous.Role == Applied {
		// Keep the hash, so that a failed repair still counts as drift in the next run and not as a change to the chart.
		// Clearing Fields is enough to have the object checked again.
		pending.Hash = op.previous.Hash
		pending.Fields = ""
	}
	if pending.Role == Borrowed {
		pending.UID = ""
	}
	if pending.Role != Inherited {
		pending.Role = Applied
	}
	return pending
}
