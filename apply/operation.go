package apply

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// operation is what a plan does about one object. With no Action that is nothing. It is passed by value, and its
// methods return a new one.
type operation struct {
	Change

	// want is nil for an object that has left the chart.
	want     *desiredObject
	resource cluster.Resource
	// meta is the object as it was seen, or nil if there was none.
	meta  *metav1.PartialObjectMetadata
	stage stage
	// was is the entry from the last apply, and next the one that holds once the operation is done.
	was, next Entry

	request request
	// migration is set for a StatefulSet that is replaced under its running pods.
	migration *migration
	// open is why the apiserver's verdict is put off: its refusal, or errAwaitsFoundation.
	open error

	// outlastsStage is set for a predecessor that stays until its successor, whose verdict is open, has been written.
	outlastsStage bool

	adopts bool
	// approximate is set where a preview may not make a dry run.
	approximate bool
	warnings    []Event
}

func (op operation) writes() bool {
	return op.Action == Create || op.Action == Update || op.Action == Replace
}

func (op operation) isOpen() bool {
	return op.open != nil
}

func (op operation) warned(format string, args ...any) operation {
	op.warnings = append(slices.Clip(op.warnings), warning(op.ID, format, args...))
	return op
}

// untouched does nothing, and remembers what was remembered.
func (op operation) untouched() operation {
	op.Change, op.next = Change{ID: op.ID}, op.was
	return op
}

// failure says which object and template an error is about.
func (op operation) failure(err error) error {
	return objectError(op.ID, op.Source, err)
}

// settledEntry completes the entry from the object as the apiserver now has it. The order of items is read off
// content, since the answer to a write has only metadata.
func (op operation) settledEntry(sent request, live metav1.Object, content *manifest.Object, server string) Entry {
	manager, entry := sent.handover.Manager, op.next
	entry.UID, entry.Fields, entry.Replacing = live.GetUID(), entry.fieldsHash(manager, live), nil
	entry.Withheld = sent.withheld
	if len(sent.dropped) > 0 {
		entry.Dropped, entry.DroppedBy = slices.Sorted(slices.Values(sent.dropped)), server
	}
	if live.GetGeneration() > 0 && kinds.BuiltIn(op.GroupKind()) && op.GroupKind() != kinds.CRD {
		entry.Order = fields.Order(content, fields.OwnedBy(live.GetManagedFields(), manager))
	}
	if entry.Order != "" {
		entry.Generation = live.GetGeneration()
	}
	return entry
}

// pendingEntry is the entry that holds until the operation is done. One that writes has no hash, so that whatever an
// interrupted run has touched is looked at again.
func (op operation) pendingEntry() Entry {
	if !op.writes() {
		return op.next
	}
	pending := op.was
	pending.ID, pending.Version, pending.Resource, pending.Hash = op.ID, op.next.Version, op.next.Resource, ""
	pending.Keep, pending.Replacing = op.was.Keep || op.next.Keep, op.next.Replacing
	pending.Appended = slices.Compact(slices.Sorted(slices.Values(slices.Concat(op.was.Appended, op.next.Appended))))
	if op.Drift && op.Action != Replace && op.was.Role == Applied {
		// A repair that fails is still a repair the next time. Without a field set the object is looked at again.
		pending.Hash, pending.Fields = op.was.Hash, ""
	}
	if pending.Role == Borrowed {
		pending.UID = ""
	}
	if pending.Role != Inherited {
		pending.Role = Applied
	}
	return pending
}
