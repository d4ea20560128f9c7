package fields

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/base/untyped"
)

// Rivals returns the live fields and items of a built-in kind that cannot stand beside those that are wanted, although
// the schema does not say so. While a default or another manager holds one, the apply is Invalid.
func Rivals(kind string, compared []Field) []fieldpath.Path {
	var rivals []fieldpath.Path
	for _, field := range compared {
		if field.Want == nil && field.isExcluded(kind) {
			rivals = append(rivals, field.Path)
		}
		if field.leavesRollingUpdate() {
			rivals = append(rivals, append(field.Path.Copy(), fieldpath.FieldNameElement("rollingUpdate")))
		}
		rivals = append(rivals, field.rekeyedItems()...)
	}
	return rivals
}

// leavesRollingUpdate looks from the strategy, since one that was applied as {} seems atomic, and is full of defaults.
func (f Field) leavesRollingUpdate() bool {
	want := untyped.Map(f.Want)
	strategy, _ := want["type"].(string)
	return strategy != "" && strategy != "RollingUpdate" && want["rollingUpdate"] == nil && untyped.Map(f.Live)["rollingUpdate"] != nil
}

func (f Field) isExcluded(kind string) bool {
	for sibling := range f.siblings {
		if exclusive(kind, f.Parent(), f.Name, sibling) {
			return true
		}
	}
	return false
}

func exclusive(kind, parent, a, b string) bool {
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

// rekeyedItems finds items of ours whose key someone has edited. To the apiserver, changing the port named http
// from 80 to 8080 removes our item and adds theirs, and applying ours again would give two ports of one name.
func (f Field) rekeyedItems() []fieldpath.Path {
	want := untyped.List(f.Want)
	matched := make([]bool, len(want))
	strangers := map[int]fieldpath.PathElement{}
	for i, item := range untyped.List(f.Live) {
		element, keyed := f.known.elementFor(item)
		if j := indexOf(want, element); j >= 0 {
			matched[j] = true
		} else if keyed && element.Key != nil {
			strangers[i] = element
		}
	}
	var rekeyed []fieldpath.Path
	for i, element := range strangers {
		name, _ := untyped.Map(untyped.List(f.Live)[i])["name"].(string)
		for j, wanted := range want {
			wantedName, _ := untyped.Map(wanted)["name"].(string)
			// A lone port needs no name, and one that has none can have no other beside it.
			lone := f.Name == "ports" && len(want) == 1 && (name == "" || wantedName == "")
			if !matched[j] && (name != "" && name == wantedName || lone) {
				rekeyed = append(rekeyed, append(f.Path.Copy(), element))
			}
		}
	}
	return rekeyed
}
