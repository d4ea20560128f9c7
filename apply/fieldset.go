package apply

import (
	"bytes"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// fieldsOf decodes an entry of managedFields. The apiserver has done so before storing it, so it is sound.
func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = set.FromJSON(entry.FieldsV1.GetRawReader())
	}
	return set
}

// fieldsWhere unites the fields of the managers that match.
func fieldsWhere(entries []metav1.ManagedFieldsEntry, matches func(manager string) bool) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, entry := range entries {
		if matches(entry.Manager) {
			set = set.Union(fieldsOf(entry))
		}
	}
	return set
}

func allFields(entries []metav1.ManagedFieldsEntry) *fieldpath.Set {
	return fieldsWhere(entries, func(string) bool { return true })
}

func fieldsOwnedBy(entries []metav1.ManagedFieldsEntry, manager string) *fieldpath.Set {
	return fieldsWhere(entries, func(other string) bool { return other == manager })
}

// fieldsHash changes when anyone changes or removes a field that the manager owns, but for the ignored ones.
func fieldsHash(live metav1.Object, manager string, ignored []string) string {
	var parts [][]byte
	for _, entry := range live.GetManagedFields() {
		// Whoever applies a Secret's stringData changes its data without taking it from us.
		if entry.FieldsV1 == nil ||
			entry.Manager != manager && !bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:stringData"`)) {
			continue
		}
		canonical, _ := withoutIgnored(fieldsOf(entry), ignored).ToJSON()
		parts = append(parts, canonical)
		if entry.Time != nil { // The time tells of a write under our own name.
			parts = append(parts, strconv.AppendInt(nil, entry.Time.Unix(), 10))
		}
	}
	return digest(parts...)
}

// losers names the other managers that a write takes fields from.
func losers(before, after metav1.Object, manager string) []string {
	var names []string
	for _, entry := range before.GetManagedFields() {
		kept := fieldsOwnedBy(after.GetManagedFields(), entry.Manager)
		if entry.Manager != manager && !fieldsOf(entry).Difference(kept).Empty() {
			names = append(names, entry.Manager)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// claim is what a field set says about one node of an object.
type claim struct {
	// member is set where the node itself is in the set.
	member bool
	// below is nil where nothing inside the node is.
	below *fieldpath.Set
}

// whole reports whether the node is owned as one value, as a scalar or an atomic list or map is.
func (c claim) whole() bool {
	return c.member && c.below == nil
}

func (c claim) at(element fieldpath.PathElement) claim {
	if c.below == nil {
		return claim{}
	}
	below, _ := c.below.Children.Get(element)
	return claim{member: c.below.Members.Has(element), below: below}
}

func (c claim) field(name string) claim {
	return c.at(fieldpath.PathElement{FieldName: &name})
}

// elementFor finds the key under which the set knows an item of a list.
func (c claim) elementFor(item any) (fieldpath.PathElement, bool) {
	if c.below != nil {
		for _, element := range slices.AppendSeq(slices.Collect(c.below.Members.All()), c.below.Children.All()) {
			if identifies(element, item) {
				return element, true
			}
		}
	}
	return fieldpath.PathElement{}, false
}

// identifies reports whether a path element stands for this item of a list.
func identifies(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	if element.Key == nil {
		return false
	}
	return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		given, found := asMap(item)[key.Name]
		if !found && key.Name == "protocol" { // The only key of a built-in list that has a default.
			given = "TCP"
		}
		return !value.Equals(key.Value, value.NewValueInterface(given))
	})
}

// itemAt returns the item of a list that a path element stands for, or nil.
func itemAt(list any, element fieldpath.PathElement) any {
	for _, item := range asList(list) {
		if identifies(element, item) {
			return item
		}
	}
	return nil
}
