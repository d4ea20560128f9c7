package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

const (
	// IgnoredManager holds the fields that a release has given up, until someone else sets them.
	IgnoredManager = "topoform-ignored"
	// BeforeFirstApply is whom the apiserver gives all fields to, when it applies to an object with no managedFields.
	BeforeFirstApply = "before-first-apply"
)

// Handover is a change of owners ahead of an apply, which changes no field's value. Taking a field lets the apply
// remove it, and giving one up spares it. client-go's csaupgrade does this only for whole managers of updates.
type Handover struct {
	// Manager is the one who is about to apply.
	Manager string
	// Predecessors deployed the object before. All their fields are taken.
	Predecessors []string
	// Take is taken from every other manager, with all that is inside it. Give is given up.
	Take, Give *fieldpath.Set
	// Reclaim was ours before managedFields was lost. It is taken from those who came by it through an update,
	// such as a restore, but what they have added inside it stays theirs.
	Reclaim *fieldpath.Set
	// Unowned, if set, is every field of an object with no managedFields. What is not reclaimed gets an owner, or it
	// would be removed together with the last key of ours beside it.
	Unowned *fieldpath.Set
	// Migrate moves every entry to the API version that is applied.
	Migrate bool
}

// NoHandover changes no owner.
func NoHandover(manager string) Handover {
	return Handover{Manager: manager, Take: fieldpath.NewSet(), Give: fieldpath.NewSet(), Reclaim: fieldpath.NewSet()}
}

func (h Handover) absorbs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == h.Manager || entry.Subresource == "" && slices.Contains(h.Predecessors, entry.Manager)
}

// Needed reports whether the handover would change the object's managedFields.
func (h Handover) Needed(live metav1.Object) bool {
	return h.Migrate || !h.Take.Empty() || !h.Give.Empty() || !h.Reclaim.Empty() ||
		slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			applied := entry.Manager == h.Manager && entry.Operation == metav1.ManagedFieldsOperationApply
			return h.absorbs(entry) && !applied
		})
}

// Ours returns what the manager owns after the handover.
func (h Handover) Ours(live metav1.Object) *fieldpath.Set {
	ours := h.Take.Union(h.Reclaim)
	for _, entry := range live.GetManagedFields() {
		if h.absorbs(entry) {
			ours = ours.Union(Of(entry))
		}
	}
	// Keys that were applied as stringData live in data.
	for key := range ours.WithPrefix(fieldpath.FieldNameElement("stringData")).Members.All() {
		ours = ours.Union(fieldpath.NewSet(fieldpath.Path{fieldpath.FieldNameElement("data"), key}))
	}
	return ours.Difference(h.Give)
}

// Entries returns the object's managedFields after the handover.
func (h Handover) Entries(live metav1.Object, apiVersion string) []metav1.ManagedFieldsEntry {
	var entries []metav1.ManagedFieldsEntry
	add := func(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) {
		if encoded, err := fields.ToJSON(); err == nil && !fields.Empty() {
			entry.FieldsType, entry.FieldsV1 = "FieldsV1", metav1.NewFieldsV1(string(encoded))
			entries = append(entries, entry)
		}
	}
	given, reclaimed := h.Give, withParents(h.Reclaim)
	if h.Unowned != nil && len(live.GetManagedFields()) == 0 {
		first := metav1.ManagedFieldsEntry{Manager: BeforeFirstApply, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: apiVersion}
		add(first, h.Unowned.RecursiveDifference(h.Take).Difference(reclaimed))
	}
	for _, entry := range live.GetManagedFields() {
		switch {
		case entry.Manager == IgnoredManager:
			given = given.Union(Of(entry))
		case !h.absorbs(entry):
			theirs := Of(entry).RecursiveDifference(h.Take)
			if entry.Operation == metav1.ManagedFieldsOperationUpdate {
				theirs = theirs.Difference(reclaimed)
			}
			if h.Migrate {
				entry.APIVersion = apiVersion
			}
			add(entry, theirs)
		}
	}
	applied := func(manager string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion}
	}
	add(applied(h.Manager), h.Ours(live))
	add(applied(IgnoredManager), given)
	return entries
}

// withParents adds the maps that hold the fields. An update owns those too, which would keep them, empty, for ever.
func withParents(set *fieldpath.Set) *fieldpath.Set {
	all := fieldpath.NewSet()
	for path := range set.All() {
		for i := range path {
			all.Insert(path[:i+1])
		}
	}
	return all
}
