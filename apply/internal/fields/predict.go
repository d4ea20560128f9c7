package fields

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// Predict computes locally the result of applying want to the live object. It is used where no dry run is possible:
// before a handover, and when the user may not send dry runs. It does not add defaults.
func Predict(live, want *manifest.Object, h Handover) *manifest.Object {
	entries := h.Entries(live, want.GetAPIVersion())
	theirs := OwnedByAny(entries, func(manager string) bool { return manager != h.Manager })
	owned := owners{node{children: OwnedBy(entries, h.Manager)}, node{children: theirs}}
	predicted := manifest.New(untyped.Map(overlay(live.Object, want.Object, owned))).Clone()
	restoreDefaults(live.Object, predicted.Object, "")
	return predicted
}

// owners holds what the applying manager and all other managers own at one position.
type owners struct{ ours, theirs node }

func (o owners) at(element fieldpath.PathElement) owners {
	return owners{o.ours.at(element), o.theirs.at(element)}
}

// overlay merges want into live as server-side apply would.
func overlay(live, want any, owned owners) any {
	switch {
	case owned.ours.atomic() && len(untyped.Map(want)) > 0:
		return want
	case untyped.Map(live) != nil && untyped.Map(want) != nil:
		return overlayMap(untyped.Map(live), untyped.Map(want), owned)
	case untyped.List(live) != nil && untyped.List(want) != nil && (owned.ours.children != nil || owned.theirs.children != nil):
		return overlayList(untyped.List(live), untyped.List(want), owned)
	default:
		return want
	}
}

func overlayMap(live, want map[string]any, owned owners) map[string]any {
	merged := maps.Clone(want)
	for key, current := range live {
		field := owned.at(fieldpath.FieldNameElement(key))
		if wanted, found := want[key]; found {
			merged[key] = overlay(current, wanted, field)
		} else if field.ours == (node{}) {
			merged[key] = current
		} else if rest := partOwnedByOthers(current, field.theirs); rest != nil {
			merged[key] = rest
		}
	}
	return merged
}

func overlayList(live, want []any, owned owners) []any {
	merged := slices.Clone(want)
	for _, current := range live {
		element, ours := owned.ours.elementFor(current)
		if !ours {
			element, _ = owned.theirs.elementFor(current)
		}
		i := indexOf(want, element)
		if i < 0 && !ours && element.Key == nil {
			i = slices.IndexFunc(want, func(wanted any) bool { return sameName(current, wanted) })
		}
		if i >= 0 {
			merged[i] = overlay(current, want[i], owned.at(element))
		} else if !ours {
			merged = append(merged, current)
		}
	}
	return merged
}

// partOwnedByOthers returns what remains of a field that is no longer wanted: the part that other managers own, or nil.
// Everything else is removed, including defaults.
func partOwnedByOthers(live any, theirs node) any {
	switch {
	case theirs.atomic():
		return live
	case theirs.children == nil:
		return nil
	case untyped.List(live) != nil:
		return slices.DeleteFunc(slices.Clone(untyped.List(live)), func(item any) bool {
			_, found := theirs.elementFor(item)
			return !found
		})
	}
	rest := map[string]any{}
	for key, value := range untyped.Map(live) {
		if part := partOwnedByOthers(value, theirs.field(key)); part != nil {
			rest[key] = part
		}
	}
	return rest
}

// restoreDefaults copies well-known defaults inside atomic values from live to predicted. Otherwise a diff would show
// them as removed.
func restoreDefaults(live, predicted any, name string) {
	for i := range min(len(untyped.List(live)), len(untyped.List(predicted))) {
		restoreDefaults(untyped.List(live)[i], untyped.List(predicted)[i], name)
	}
	for key, value := range untyped.Map(live) {
		if wanted, found := untyped.Map(predicted)[key]; found {
			restoreDefaults(value, wanted, key)
		} else if untyped.Map(predicted) != nil && isDefault(name, key, value) {
			untyped.Map(predicted)[key] = value
		}
	}
}

func isDefault(parent, key string, value any) bool {
	switch key {
	case "apiVersion", "kind", "status":
		return parent == "volumeClaimTemplates" || parent == "fieldRef"
	case "apiGroup":
		return parent == "roleRef"
	}
	return key == "volumeMode" && value == "Filesystem"
}

func sameName(a, b any) bool {
	name, named := untyped.Map(a)["name"].(string)
	return named && untyped.Map(b)["name"] == name
}
