package apply

import (
	"maps"
	"slices"
	"strings"
)

// lostFields lists the paths that one schema keeps and the other prunes. A * stands for any item or key.
func lostFields(from, to map[string]any, path []string) [][]string {
	const preserves = "x-kubernetes-preserve-unknown-fields"
	var lost [][]string
	descend := func(name string, from, to map[string]any, open bool) {
		if below := append(slices.Clone(path), name); to != nil {
			lost = append(lost, lostFields(from, to, below)...)
		} else if from != nil && !open {
			lost = append(lost, below)
		}
	}
	open := to[preserves] == true || to["additionalProperties"] == true
	properties := asMap(from["properties"])
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		successor := asMap(asMap(to["properties"])[name])
		if successor == nil {
			successor = asMap(to["additionalProperties"])
		}
		if len(path) > 0 || name != "apiVersion" && name != "kind" && name != "metadata" {
			descend(name, asMap(properties[name]), successor, open)
		}
	}
	descend("*", asMap(from["items"]), asMap(to["items"]), open)
	if (from[preserves] == true || from["additionalProperties"] != nil) && !open && to["additionalProperties"] == nil {
		// Any key was kept, and now only the named ones are.
		kept := slices.Sorted(maps.Keys(asMap(to["properties"])))
		if len(path) == 0 {
			kept = append(kept, "apiVersion", "kind", "metadata")
		}
		return append(lost, append(slices.Clone(path), anyKeyBut+strings.Join(kept, ",")))
	}
	descend("*", asMap(from["additionalProperties"]), asMap(to["additionalProperties"]), open)
	return lost
}

const anyKeyBut = "* but "

func holds(node any, path []string) bool {
	if len(path) == 0 {
		return node != nil
	}
	exceptions, open := strings.CutPrefix(path[0], anyKeyBut)
	for key, value := range asMap(node) {
		matches := key == path[0] || path[0] == "*" || open && !slices.Contains(strings.Split(exceptions, ","), key)
		if matches && holds(value, path[1:]) {
			return true
		}
	}
	return path[0] == "*" && slices.ContainsFunc(asList(node), func(item any) bool { return holds(item, path[1:]) })
}

func schemaOf(version map[string]any) map[string]any {
	return asMap(asMap(version["schema"])["openAPIV3Schema"])
}

func storageSchema(versions map[string]map[string]any) map[string]any {
	for _, version := range versions {
		if version["storage"] == true {
			return schemaOf(version)
		}
	}
	return nil
}
