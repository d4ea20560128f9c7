package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

const (
	// IgnoredManager owns the fields that a release has given up, so that they stay in the object until someone else
	// sets them.
	IgnoredManager = "topoform-ignored"
	// BeforeFirstApply is the manager to which the apiserver assigns all fields when it applies to an object without
	// managedFields.
	BeforeFirstApply = "before-first-apply"
)

// Handover is an edit of managedFields that is made before an apply. It changes no field's value. Taking a field over
// lets the apply remove it, and giving a field up stops the apply from removing it. client-go's csaupgrade is not
// enough, because it can only move all fields of a manager.
type Handover struct {
	// Manager is the field manager that is about to apply.
	Manager string
	// Predecessors are the managers that deployed the object before. All their fields are taken over.
	Predecessors []string
	// Take holds fields that are taken from all other managers, including their children. Give holds fields that are
	// given up.
	Take, Give *fieldpath.Set
	// Reclaim holds fields that Manager owned before managedFields was lost. They are taken from the managers that got
	// them through an update, such as a restore tool. Children that those managers added stay theirs.
	Reclaim *fieldpath.Set
	// Unowned, if set, holds all fields of an object that has no managedFields. Those that are not reclaimed are
	// assigned to [BeforeFirstApply]. Otherwise they would be removed when the release drops the last field of their
	// parent map.
	Unowned *fieldpath.Set
	// Migrate moves every entry to the API version that is applied.
	Migrate bool
}

// NoHandover returns a Handover that changes nothing.
func NoHandover(manager string) Handover {
	return Handover{Manager: manager, Take: fieldpath.NewSet(), Give: fieldpath.NewSet(), Reclaim: fieldpath.NewSet()}
}

func (h Handover) takesOver(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == h.Manager || entry.Subresource == "" && slices.Contains(h.Predecessors, entry.Manager)
}

// Needed reports whether the handover would change the object's managedFields.
func (h Handover) Needed(live metav1.Object) bool {
	return h.Migrate || !h.Take.Empty() || !h.Give.Empty() || !h.Reclaim.Empty() ||
		slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			applied := entry.Manager == h.Manager && entry.Operation == metav1.ManagedFieldsOperationApply
			return h.takesOver(entry) && !applied
		})
}

// OwnedAfter returns the fields that Manager owns after the handover.
func (h Handover) OwnedAfter(live metav1.Object) *fieldpath.Set {
	ours := h.Take.Union(h.Reclaim)
	for _, entry := range live.GetManagedFields() {
		if h.takesOver(entry) {
			ours = ours.Union(Decode(entry))
		}
	}
	// A Secret's keys that were applied as stringData are stored in data.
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
			given = given.Union(Decode(entry))
		case !h.takesOver(entry):
			theirs := Decode(entry).RecursiveDifference(h.Take)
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
	add(applied(h.Manager), h.OwnedAfter(live))
	add(applied(IgnoredManager), given)
	return entries
}

// withParents adds the parents of all fields in the set. An update also owns the parent maps, which would keep them in
// the object, empty, after their fields are removed.
func withParents(set *fieldpath.Set) *fieldpath.Set {
	all := fieldpath.NewSet()
	for path := range set.All() {
		for i := range path {
			all.Insert(path[:i+1])
		}
	}
	return all
}
