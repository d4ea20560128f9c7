package apply

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/manifest"
)

// predict works out locally what a step makes of the live object. It serves where the apiserver cannot be
// asked: before a handover, and without the right to a dry run. It knows no defaults.
func (a *Applier) predict(live, want *manifest.Object, h handover) *manifest.Object {
	entries := h.entries(live, a.manager(), want.GetAPIVersion())
	theirs := fieldsWhere(entries, func(manager string) bool { return manager != a.manager() })
	owned := owners{claim{below: fieldsOwnedBy(entries, a.manager())}, claim{below: theirs}}
	predicted := manifest.New(asMap(overlay(live.Object, want.Object, owned))).Clone()
	restoreDefaults(live.Object, predicted.Object, "")
	return predicted
}

// owners is what we and the other managers claim of one node.
type owners struct{ ours, theirs claim }

func (o owners) at(element fieldpath.PathElement) owners {
	return owners{o.ours.at(element), o.theirs.at(element)}
}

func overlay(live, want any, owned owners) any {
	switch {
	case owned.ours.whole() && len(asMap(want)) > 0:
		return want
	case asMap(live) != nil && asMap(want) != nil:
		return overlayMap(asMap(live), asMap(want), owned)
	case asList(live) != nil && asList(want) != nil && (owned.ours.below != nil || owned.theirs.below != nil):
		return overlayList(asList(live), asList(want), owned)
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
		} else if field.ours == (claim{}) {
			merged[key] = current
		} else if rest := theirPart(current, field.theirs); rest != nil {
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
		i := slices.IndexFunc(want, func(wanted any) bool { return identifies(element, wanted) || !ours && sameName(current, wanted) })
		if i >= 0 {
			merged[i] = overlay(current, want[i], owned.at(element))
		} else if !ours {
			merged = append(merged, current)
		}
	}
	return merged
}

// theirPart is what others own of a node that we no longer ask for, or nil. The rest goes, defaults too.
func theirPart(live any, theirs claim) any {
	switch {
	case theirs.whole():
		return live
	case theirs.below == nil:
		return nil
	case asList(live) != nil:
		return filter(asList(live), func(item any) bool {
			_, found := theirs.elementFor(item)
			return found
		})
	}
	rest := map[string]any{}
	for key, value := range asMap(live) {
		if part := theirPart(value, theirs.field(key)); part != nil {
			rest[key] = part
		}
	}
	return rest
}

// restoreDefaults puts back what the apiserver defaults inside atomic values, which a prediction would
// show as removed.
func restoreDefaults(live, predicted any, name string) {
	for i := range min(len(asList(live)), len(asList(predicted))) {
		restoreDefaults(asList(live)[i], asList(predicted)[i], name)
	}
	for key, value := range asMap(live) {
		if wanted, found := asMap(predicted)[key]; found {
			restoreDefaults(value, wanted, key)
		} else if asMap(predicted) != nil && isDefault(name, key, value) {
			asMap(predicted)[key] = value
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
	name, named := asMap(a)["name"].(string)
	return named && asMap(b)["name"] == name
}
