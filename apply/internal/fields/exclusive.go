package fields

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/base/untyped"
)

// ExcludedByWanted returns the live fields and list items of a built-in kind that are mutually exclusive with wanted
// ones. The schema does not express these constraints. The apply is rejected as long as a default or another manager
// keeps such a field.
func ExcludedByWanted(kind string, compared []Field) []fieldpath.Path {
	var excluded []fieldpath.Path
	for _, field := range compared {
		if field.Want == nil && field.isExcluded(kind) {
			excluded = append(excluded, field.Path)
		}
		if field.dropsRollingUpdate() {
			excluded = append(excluded, append(field.Path.Copy(), fieldpath.FieldNameElement("rollingUpdate")))
		}
		excluded = append(excluded, field.rekeyedItems()...)
	}
	return excluded
}

// dropsRollingUpdate reports whether f is a strategy that changes from RollingUpdate to another type. It checks the
// strategy rather than its children, because a strategy that was applied as {} looks atomic even though it holds
// defaults.
func (f Field) dropsRollingUpdate() bool {
	want := untyped.Map(f.Want)
	strategy, _ := want["type"].(string)
	return strategy != "" && strategy != "RollingUpdate" && want["rollingUpdate"] == nil && untyped.Map(f.Live)["rollingUpdate"] != nil
}

func (f Field) isExcluded(kind string) bool {
	for sibling := range f.siblings {
		if areExclusive(kind, f.Parent(), f.Name, sibling) {
			return true
		}
	}
	return false
}

// areExclusive reports whether the fields a and b of the same parent cannot both be set.
func areExclusive(kind, parent, a, b string) bool {
	among := func(names ...string) bool { return slices.Contains(names, a) && slices.Contains(names, b) }
	switch parent {
	case "spec":
		return kind == "PodDisruptionBudget" && among("minAvailable", "maxUnavailable")
	case "env":
		return among("value", "valueFrom")
	case "valueFrom":
		return true
	case "volumes":
		return a != "name" && b != "name"
	case "livenessProbe", "readinessProbe", "startupProbe", "postStart", "preStop":
		return among("exec", "grpc", "httpGet", "sleep", "tcpSocket")
	}
	return false
}

// rekeyedItems finds the chart's list items whose merge key someone has edited. If someone changes the port named http
// from 80 to 8080, the apiserver sees a new item. Applying port 80 again would then give two ports with the same name.
func (f Field) rekeyedItems() []fieldpath.Path {
	want := untyped.List(f.Want)
	matched := make([]bool, len(want))
	unmatched := map[int]fieldpath.PathElement{}
	for i, item := range untyped.List(f.Live) {
		element, keyed := f.known.elementFor(item)
		if j := indexOf(want, element); j >= 0 {
			matched[j] = true
		} else if keyed && element.Key != nil {
			unmatched[i] = element
		}
	}
	var rekeyed []fieldpath.Path
	for i, element := range unmatched {
		name, _ := untyped.Map(untyped.List(f.Live)[i])["name"].(string)
		for j, wanted := range want {
			wantedName, _ := untyped.Map(wanted)["name"].(string)
			// A single port needs no name, but an unnamed port is invalid next to any other port.
			lone := f.Name == "ports" && len(want) == 1 && (name == "" || wantedName == "")
			if !matched[j] && (name != "" && name == wantedName || lone) {
				rekeyed = append(rekeyed, append(f.Path.Copy(), element))
			}
		}
	}
	return rekeyed
}
