package apply

import (
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// Inventory is what one apply tells the next: references and hashes, never content. It is stored as
// JSON, so a field's name and meaning are fixed.
type Inventory []Entry

// Role says why an object is in the inventory.
type Role string

// The roles of an [Entry].
const (
	// Applied objects are the chart's own.
	Applied Role = ""
	// Hooked objects were made for a hook. They go when the release does.
	Hooked Role = "hook"
	// Kept objects have left the chart, and a guard kept them.
	Kept Role = "kept"
	// Borrowed objects are CRDs of the chart's crds/ folder that belong to someone else.
	Borrowed Role = "borrowed"
	// Inherited objects belong to the Helm release that is being adopted.
	Inherited Role = "inherited"
)

// Entry is what is remembered of one object.
type Entry struct {
	manifest.ID

	Version string `json:"version"`
	// Resource is the plural of a custom kind. Discovery lags behind CRDs, so it cannot say that one is gone.
	Resource string    `json:"resource,omitempty"`
	Role     Role      `json:"role,omitempty"`
	UID      types.UID `json:"uid,omitempty"`
	// Hash is that of the desired object. It is empty from before a write until after it, so that
	// whatever an interrupted apply touched is looked at again.
	Hash string `json:"hash,omitempty"`
	// Fields is the hash of our field set, which changes when anyone else changes a field of ours.
	Fields string `json:"fields,omitempty"`
	// SharedWith names the managers who hold a list with items of ours in it. Their fields count in Fields too.
	SharedWith []string `json:"sharedWith,omitempty"`
	// Appended identifies the items that others have added to our atomic lists.
	Appended []string `json:"appended,omitempty"`
	// Order is the hash of the order of our items in lists that have keys, as it was at Generation.
	Order      string `json:"order,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	// Restored is set where the object may have come back from a backup, under another UID.
	Restored bool `json:"restored,omitempty"`
	// Ignored points at the fields that are left to others.
	Ignored []string `json:"ignored,omitempty"`
	// Dropped lists the unknown fields that the object was applied without, and DroppedBy is the version of
	// the apiserver that did not know them.
	Dropped   []string `json:"dropped,omitempty"`
	DroppedBy string   `json:"droppedBy,omitempty"`
	// Recheck marks an object that depends on more than its hashes, such as a stranger's autoscaler.
	Recheck bool `json:"recheck,omitempty"`
	// Membership names the [Resizer] of a StatefulSet.
	Membership string `json:"membership,omitempty"`
	// Keep is set where the manifest asked never to be deleted.
	Keep bool `json:"keep,omitempty"`
	// Run is the hash of the work of a Job that deletes itself once finished.
	Run string `json:"run,omitempty"`
	// Replacing is set from before an object is deleted until its successor exists.
	Replacing *Replacing `json:"replacing,omitempty"`
	// Withheld is a Service's trafficDistribution that the apiserver did not take.
	Withheld *Withheld `json:"withheld,omitempty"`
}

// Replacing is what a successor needs to know of the object that was deleted for it.
type Replacing struct {
	// Replicas is the count that someone else had set.
	Replicas *int64 `json:"replicas,omitempty"`
	// Orphans is set where a StatefulSet's pods were left running.
	Orphans bool `json:"orphans,omitempty"`
}

// Intact reports whether the live object, nil if there is none, is still as the last apply left it.
func (e Entry) Intact(manager string, live metav1.Object) bool {
	switch {
	case e.Role == Hooked || e.Role == Kept:
		return true
	case e.Hash == "":
		return false
	case live == nil:
		return e.Run != ""
	case e.Role == Borrowed:
		return live.GetUID() == e.UID
	case live.GetDeletionTimestamp() != nil:
		return e.Run != ""
	default:
		return live.GetUID() == e.UID && e.fieldsHash(manager, live) == e.Fields
	}
}

// MayBeReordered reports that an object which is [Entry.Intact] has to be read whole to be sure: moving an item of
// a list changes its generation, and no owner.
func (e Entry) MayBeReordered(live metav1.Object) bool {
	return e.Order != "" && live != nil && live.GetGeneration() != e.Generation
}

func (e Entry) fieldsHash(manager string, live metav1.Object) string {
	return fields.Hash(live, append([]string{manager}, e.SharedWith...), e.Ignored)
}

// needsRecheck reports whether the cluster may take the object differently now, although nothing of ours has changed.
func (e Entry) needsRecheck(now time.Time, server string) bool {
	// A built-in kind gains a field with the apiserver, and a custom one at any time.
	mayKnowMore := len(e.Dropped) > 0 && (e.DroppedBy != server || !kinds.BuiltIn(e.GroupKind()))
	return e.Recheck || mayKnowMore || e.Restored && e.Role == Applied || e.Withheld.due(now, server)
}

// AsRestored returns the inventory for a release that has come back from a backup. Its objects have new UIDs and no
// field manager of ours, so until each is applied again its label stands for those.
func (inv Inventory) AsRestored() Inventory {
	restored := slices.Clone(inv)
	for i := range restored {
		restored[i].Restored = restored[i].Role != Borrowed && restored[i].Role != Inherited
	}
	return restored
}

// Equal reports whether storing one inventory in place of the other would change nothing.
func (inv Inventory) Equal(other Inventory) bool {
	return slices.EqualFunc(inv, other, func(a, b Entry) bool { return reflect.DeepEqual(a, b) })
}

// RetryAt is when a withheld field is next due to be tried, or zero.
func (inv Inventory) RetryAt() time.Time {
	var first time.Time
	for _, entry := range inv {
		if entry.Withheld != nil && (first.IsZero() || entry.Withheld.Until.Before(first)) {
			first = entry.Withheld.Until
		}
	}
	return first
}

// Inherit adds the objects of a Helm release, which are then adopted, or pruned if the chart lacks them.
func (a *Applier) Inherit(inventory Inventory, objects []*manifest.Object) Inventory {
	entries := inventory.byID()
	for _, object := range objects {
		id := object.ID()
		resource, served := a.API.Resource(id.GroupKind().WithVersion(""))
		if served && !resource.Namespaced {
			id.Namespace = ""
		} else if id.Namespace == "" {
			id.Namespace = a.Namespace
		}
		if _, known := entries[id]; !known {
			entries[id] = Entry{
				ID: id, Version: object.GroupVersionKind().Version, Role: Inherited,
				Keep: kinds.AsksToBeKept(object), Run: expiringRun(object),
			}
		}
	}
	return sorted(entries)
}

func (inv Inventory) byID() map[manifest.ID]Entry {
	entries := make(map[manifest.ID]Entry, len(inv))
	for _, entry := range inv {
		entries[entry.ID] = entry
	}
	return entries
}

func sorted(entries map[manifest.ID]Entry) Inventory {
	inventory := make(Inventory, 0, len(entries))
	for _, entry := range entries {
		inventory = append(inventory, entry)
	}
	slices.SortFunc(inventory, func(a, b Entry) int { return a.Compare(b.ID) })
	return inventory
}
