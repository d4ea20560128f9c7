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

// Inventory is the state that one apply passes to the next. It holds references and hashes, never the content of
// objects. It is stored as JSON, so the keys and their meanings must not change.
type Inventory []Entry

// Role says why an object is in the inventory.
type Role string

// The roles of an [Entry].
const (
	// Applied objects are the chart's own.
	Applied Role = ""
	// Hooked objects were created for a hook. They are deleted with the release.
	Hooked Role = "hook"
	// Kept objects have left the chart, and a guard kept them.
	Kept Role = "kept"
	// Borrowed objects are CRDs of the chart's crds/ directory that someone else owns.
	Borrowed Role = "borrowed"
	// Inherited objects belong to the Helm release that is being adopted.
	Inherited Role = "inherited"
)

// Entry is what the inventory records about one object.
type Entry struct {
	manifest.ID

	Version string `json:"version"`
	// Resource is the plural name of a custom kind. Discovery lags behind CRDs, so the object must be readable without
	// it.
	Resource string    `json:"resource,omitempty"`
	Role     Role      `json:"role,omitempty"`
	UID      types.UID `json:"uid,omitempty"`
	// Hash is the hash of the desired object. It is cleared before a write and set after it, so that the next run
	// checks whatever an interrupted apply may have touched.
	Hash string `json:"hash,omitempty"`
	// Fields is the hash of the release's entry in managedFields. It changes when someone else changes a field that the
	// release owns.
	Fields string `json:"fields,omitempty"`
	// SharedWith names the field managers that own an atomic list with items from the chart. Fields covers their
	// entries too.
	SharedWith []string `json:"sharedWith,omitempty"`
	// Appended holds the hashes of the items that others have added to the chart's atomic lists.
	Appended []string `json:"appended,omitempty"`
	// Order is a hash of the order of the chart's containers, environment variables and webhooks, as it was at
	// Generation.
	Order      string `json:"order,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	// Restored is set if the object may have been restored from a backup, and so may have a new UID.
	Restored bool `json:"restored,omitempty"`
	// Ignored holds JSON pointers to the fields that are left to other managers.
	Ignored []string `json:"ignored,omitempty"`
	// Dropped lists the unknown fields that were left out when the object was applied. DroppedBy is the version of the
	// apiserver that did not know them.
	Dropped   []string `json:"dropped,omitempty"`
	DroppedBy string   `json:"droppedBy,omitempty"`
	// Recheck is set if equal hashes do not prove that the object is unchanged, as when an autoscaler outside the chart
	// targets it.
	Recheck bool `json:"recheck,omitempty"`
	// Membership names the [Resizer] of a StatefulSet.
	Membership string `json:"membership,omitempty"`
	// Keep is set if the manifest has helm.sh/resource-policy: keep.
	Keep bool `json:"keep,omitempty"`
	// Run is set for a Job with ttlSecondsAfterFinished. It is a hash of what the Job runs, so that the Job is not run
	// again after it has expired.
	Run string `json:"run,omitempty"`
	// Replacing is set during a replacement, from before the old object is deleted until the new one exists.
	Replacing *Replacing `json:"replacing,omitempty"`
	// Withheld is set for a Service whose trafficDistribution the apiserver did not accept.
	Withheld *Withheld `json:"withheld,omitempty"`
}

// Replacing holds what must be carried over from a deleted object to its replacement.
type Replacing struct {
	// Replicas is the replica count that someone else, such as an autoscaler, had set.
	Replicas *int64 `json:"replicas,omitempty"`
	// Orphans is set if a StatefulSet was deleted with its pods left running.
	Orphans bool `json:"orphans,omitempty"`
}

// Intact reports whether the live object is still as the last apply left it. live is nil if the object does not exist.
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

// MayBeReordered reports whether an object that is [Entry.Intact] must still be read in full. Reordering a list, such
// as the containers, raises the generation without changing managedFields.
func (e Entry) MayBeReordered(live metav1.Object) bool {
	return e.Order != "" && live != nil && live.GetGeneration() != e.Generation
}

func (e Entry) fieldsHash(manager string, live metav1.Object) string {
	return fields.Hash(live, append([]string{manager}, e.SharedWith...), e.Ignored)
}

// needsRecheck reports whether applying the object again could have a different result, even though its hashes are
// unchanged.
func (e Entry) needsRecheck(now time.Time, server string) bool {
	// A built-in kind only gains fields with a new apiserver version. A custom kind can gain them at any time.
	mayKnowMore := len(e.Dropped) > 0 && (e.DroppedBy != server || !kinds.BuiltIn(e.GroupKind()))
	return e.Recheck || mayKnowMore || e.Restored && e.Role == Applied || e.Withheld.isRetryDue(now, server)
}

// AsRestored returns the inventory to use for a release that was restored from a backup. Restored objects have new UIDs
// and have lost the release's field manager, so the release label is trusted instead until each is applied again.
func (inv Inventory) AsRestored() Inventory {
	restored := slices.Clone(inv)
	for i := range restored {
		restored[i].Restored = restored[i].Role != Borrowed && restored[i].Role != Inherited
	}
	return restored
}

// Equal reports whether the two inventories have the same entries.
func (inv Inventory) Equal(other Inventory) bool {
	return slices.EqualFunc(inv, other, func(a, b Entry) bool { return reflect.DeepEqual(a, b) })
}

// RetryAt returns the earliest time at which a withheld field should be tried again, or the zero time.
func (inv Inventory) RetryAt() time.Time {
	var first time.Time
	for _, entry := range inv {
		if entry.Withheld != nil && (first.IsZero() || entry.Withheld.Until.Before(first)) {
			first = entry.Withheld.Until
		}
	}
	return first
}

// Inherit returns the inventory with the objects of a Helm release added. The next plan adopts them, or prunes those
// that the chart no longer has.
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
				Keep: kinds.AsksToBeKept(object), Run: expiringJobHash(object),
			}
		}
	}
	return sortedInventory(entries)
}

func (inv Inventory) byID() map[manifest.ID]Entry {
	entries := make(map[manifest.ID]Entry, len(inv))
	for _, entry := range inv {
		entries[entry.ID] = entry
	}
	return entries
}

func sortedInventory(entries map[manifest.ID]Entry) Inventory {
	inventory := make(Inventory, 0, len(entries))
	for _, entry := range entries {
		inventory = append(inventory, entry)
	}
	slices.SortFunc(inventory, func(a, b Entry) int { return a.Compare(b.ID) })
	return inventory
}
