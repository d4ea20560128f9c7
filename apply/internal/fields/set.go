// Package fields reasons about who owns which fields of an object, by its managedFields. It sends no request, and
// changes none of its arguments.
//
// Server-side apply removes exactly the fields that a manager owned and no longer sends, and replaces an atomic list
// or map as a whole. So what an apply does to a live object is decided by two things: what is sent, which [Edited]
// and [Leave] shape, and who owns what beforehand, which a [Handover] changes.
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

// Of decodes an entry of managedFields. The apiserver has done so before storing it, so it is sound.
func Of(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = set.FromJSON(entry.FieldsV1.GetRawReader())
	}
	return set
}

// Where unites the fields of the managers that match.
func Where(entries []metav1.ManagedFieldsEntry, matches func(manager string) bool) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, entry := range entries {
		if matches(entry.Manager) {
			set = set.Union(Of(entry))
		}
	}
	return set
}

// All unites the fields of every manager.
func All(entries []metav1.ManagedFieldsEntry) *fieldpath.Set {
	return Where(entries, func(string) bool { return true })
}

// OwnedBy unites the fields of one manager.
func OwnedBy(entries []metav1.ManagedFieldsEntry, manager string) *fieldpath.Set {
	return Where(entries, func(other string) bool { return other == manager })
}

// Owners names the managers of one field.
func Owners(entries []metav1.ManagedFieldsEntry, path fieldpath.Path) []string {
	var managers []string
	for _, entry := range entries {
		if Of(entry).Has(path) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// Below returns the part of set that is at path or inside it.
func Below(set *fieldpath.Set, path fieldpath.Path) *fieldpath.Set {
	return set.Difference(set.RecursiveDifference(fieldpath.NewSet(path)))
}

// Hash changes when anyone changes or removes a field that one of the managers owns, but for the fields that the
// JSON pointers in ignored cover. Records store it.
func Hash(live metav1.Object, managers, ignored []string) string {
	var parts [][]byte
	for _, entry := range live.GetManagedFields() {
		if entry.FieldsV1 == nil {
			continue
		}
		// Whoever applies a Secret's stringData changes its data without taking it from us.
		counts := slices.Contains(managers, entry.Manager) && entry.Subresource != "status" ||
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:stringData"`))
		if !counts {
			continue
		}
		canonical, _ := withoutIgnored(Of(entry), ignored).ToJSON()
		parts = append(parts, canonical)
		if entry.Time != nil { // The time tells of a write under the same name.
			parts = append(parts, strconv.AppendInt(nil, entry.Time.Unix(), 10))
		}
	}
	return Digest(parts...)
}

// withoutIgnored removes the fields that the pointers cover. A field set knows no list indexes, so a
// pointer with one covers nothing here: a change to that field costs a closer look, and no write.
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

// Losers names the other managers that a write by manager takes fields from.
func Losers(before, after metav1.Object, manager string) []string {
	var names []string
	for _, entry := range before.GetManagedFields() {
		kept := OwnedBy(after.GetManagedFields(), entry.Manager)
		if entry.Manager != manager && entry.Manager != IgnoredManager && !Of(entry).Difference(kept).Empty() {
			names = append(names, entry.Manager)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
