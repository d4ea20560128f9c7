// Package fields works out who owns which fields of an object, based on its managedFields. It sends no requests and
// never modifies its arguments.
//
// Server-side apply removes exactly the fields that a manager owned and no longer sends, and replaces an atomic list or
// map as a whole. So two things decide what an apply does to a live object: the object that is sent, which [Edited] and
// [OmitIgnored] adjust, and the ownership before the apply, which a [Handover] changes.
//
// [Compare] pairs live fields with wanted values, and is where the rules of package apply start. [Predict] computes the
// result of an apply locally. [Hash] and [OrderHash] detect drift.
package fields

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/manifest"
)

// Decode returns the field set of a managedFields entry. Errors are ignored, because the apiserver has validated the
// entry.
func Decode(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = set.FromJSON(entry.FieldsV1.GetRawReader())
	}
	return set
}

// OwnedByAny returns the union of the fields of all managers that match.
func OwnedByAny(entries []metav1.ManagedFieldsEntry, matches func(manager string) bool) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, entry := range entries {
		if matches(entry.Manager) {
			set = set.Union(Decode(entry))
		}
	}
	return set
}

// All returns the union of the fields of all managers.
func All(entries []metav1.ManagedFieldsEntry) *fieldpath.Set {
	return OwnedByAny(entries, func(string) bool { return true })
}

// OwnedBy returns the fields of one manager.
func OwnedBy(entries []metav1.ManagedFieldsEntry, manager string) *fieldpath.Set {
	return OwnedByAny(entries, func(other string) bool { return other == manager })
}

// Owners names the managers of one field.
func Owners(entries []metav1.ManagedFieldsEntry, path fieldpath.Path) []string {
	var managers []string
	for _, entry := range entries {
		if Decode(entry).Has(path) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// Below returns the part of set that is at path or inside it.
func Below(set *fieldpath.Set, path fieldpath.Path) *fieldpath.Set {
	return set.Difference(set.RecursiveDifference(fieldpath.NewSet(path)))
}

// Hash returns a hash that changes when anyone changes or removes a field that one of the managers owns. Fields that
// match the JSON pointers in ignored are left out. Records store the hash, so its computation must not change.
func Hash(live metav1.Object, managers, ignored []string) string {
	var parts [][]byte
	for _, entry := range live.GetManagedFields() {
		if entry.FieldsV1 == nil {
			continue
		}
		// Applying a Secret's stringData changes its data without taking ownership of data, so such a manager counts
		// too.
		counts := slices.Contains(managers, entry.Manager) && entry.Subresource != "status" ||
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:stringData"`))
		if !counts {
			continue
		}
		canonical, _ := withoutIgnored(Decode(entry), ignored).ToJSON()
		parts = append(parts, canonical)
		if entry.Time != nil { // The time reveals another write under the same manager name.
			parts = append(parts, strconv.AppendInt(nil, entry.Time.Unix(), 10))
		}
	}
	return Digest(parts...)
}

// withoutIgnored removes the fields that the pointers match. A field set has no list indexes, so a pointer with an
// index matches nothing here. A change to such a field then causes a dry run, but still no write.
func withoutIgnored(set *fieldpath.Set, pointers []string) *fieldpath.Set {
	for _, pointer := range pointers {
		var parts []any
		for _, segment := range manifest.Segments(pointer) {
			if segment == "*" {
				parts = append(parts, fieldpath.MatchAnyPathElement())
			} else {
				parts = append(parts, segment)
			}
		}
		set = set.Difference(set.FilterIncludeMatches(fieldpath.MakePrefixMatcherOrDie(parts...)))
	}
	return set
}

// Digest is the short hash that records store.
func Digest(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:10])
}

// OverriddenManagers returns the other managers that lose fields when manager's write turns before into after.
func OverriddenManagers(before, after metav1.Object, manager string) []string {
	var names []string
	for _, entry := range before.GetManagedFields() {
		kept := OwnedBy(after.GetManagedFields(), entry.Manager)
		if entry.Manager != manager && entry.Manager != IgnoredManager && !Decode(entry).Difference(kept).Empty() {
			names = append(names, entry.Manager)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
