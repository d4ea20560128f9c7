package apply

import (
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
	// Ignored points at the fields that are left to others.
	Ignored []string `json:"ignored,omitempty"`
	// Dropped lists the unknown fields that the object was applied without.
	Dropped []string `json:"dropped,omitempty"`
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
		return live.GetUID() == e.UID && fieldsHash(live, manager, e.Ignored) == e.Fields
	}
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
				Keep: asksToBeKept(object), Run: expiringRun(&item{Object: object}),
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
