package apply

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/manifest"
)

// predict works out locally what applying want to live gives, for a manager that owns these fields. It
// serves where the apiserver cannot be asked: before a handover, and without the right to a dry run.
// It knows no defaults.
func predict(live, want *manifest.Object, owned *fieldpath.Set) *manifest.Object {
	return manifest.New(asMap(overlay(live.Object, want.Object, claim{below: owned}))).Clone()
}

func overlay(live, want any, owned claim) any {
	switch {
	case owned.whole() && len(asMap(want)) > 0:
		return want
	case asMap(live) != nil && asMap(want) != nil:
		return overlayMap(asMap(live), asMap(want), owned)
	case asList(live) != nil && asList(want) != nil && owned.below != nil:
		return overlayList(asList(live), asList(want), owned)
	default:
		return want
	}
}

func overlayMap(live, want map[string]any, owned claim) map[string]any {
	merged := make(map[string]any, len(live))
	maps.Copy(merged, want)
	for key, current := range live {
		if wanted, found := want[key]; found {
			merged[key] = overlay(current, wanted, owned.field(key))
		} else if rest := remainder(current, owned.field(key)); rest != nil {
			merged[key] = rest
		}
	}
	return merged
}

func overlayList(live, want []any, owned claim) []any {
	merged := slices.Clone(want)
	for _, current := range live {
		element, ours := owned.elementFor(current)
		i := slices.IndexFunc(want, func(wanted any) bool {
			return ours && identifies(element, wanted) || !ours && sameName(current, wanted)
		})
		switch {
		case i >= 0:
			merged[i] = overlay(current, want[i], owned.at(element))
		case !ours:
			merged = append(merged, current)
		}
	}
	return merged
}

// remainder is what is left of a node once its owner no longer asks for it, or nil.
func remainder(live any, owned claim) any {
	switch {
	case owned.whole():
		return nil
	case owned.below == nil:
		return live
	}
	if rest := overlayMap(asMap(live), nil, owned); len(rest) > 0 {
		return rest
	}
	if rest := overlayList(asList(live), nil, owned); len(rest) > 0 {
		return rest
	}
	return nil
}

func sameName(a, b any) bool {
	name, named := asMap(a)["name"].(string)
	return named && asMap(b)["name"] == name
}
