// Package crdschema tells what data a change of a CRD's schema would lose.
package crdschema

import (
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// Lost lists the paths that one schema keeps and the other prunes. A * stands for any item or key.
func Lost(from, to map[string]any, path []string) [][]string {
	const preserves = "x-kubernetes-preserve-unknown-fields"
	var lost [][]string
	descend := func(name string, from, to map[string]any, open bool) {
		if below := append(slices.Clone(path), name); to != nil {
			lost = append(lost, Lost(from, to, below)...)
		} else if from != nil && !open {
			lost = append(lost, below)
		}
	}
	open := to[preserves] == true || to["additionalProperties"] == true
	properties := untyped.Map(from["properties"])
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		successor := untyped.Map(untyped.Map(to["properties"])[name])
		if successor == nil {
			successor = untyped.Map(to["additionalProperties"])
		}
		if len(path) > 0 || name != "apiVersion" && name != "kind" && name != "metadata" {
			descend(name, untyped.Map(properties[name]), successor, open)
		}
	}
	descend("*", untyped.Map(from["items"]), untyped.Map(to["items"]), open)
	if (from[preserves] == true || from["additionalProperties"] != nil) && !open && to["additionalProperties"] == nil {
		// Any key was kept, and now only the named ones are.
		kept := slices.Sorted(maps.Keys(untyped.Map(to["properties"])))
		if len(path) == 0 {
			kept = append(kept, "apiVersion", "kind", "metadata")
		}
		return append(lost, append(slices.Clone(path), anyKeyBut+strings.Join(kept, ",")))
	}
	descend("*", untyped.Map(from["additionalProperties"]), untyped.Map(to["additionalProperties"]), open)
	return lost
}

const anyKeyBut = "* but "

// Holds reports whether a resource has a value at a path that [Lost] gave.
func Holds(node any, path []string) bool {
	if len(path) == 0 {
		return node != nil
	}
	exceptions, open := strings.CutPrefix(path[0], anyKeyBut)
	for key, value := range untyped.Map(node) {
		matches := key == path[0] || path[0] == "*" || open && !slices.Contains(strings.Split(exceptions, ","), key)
		if matches && Holds(value, path[1:]) {
			return true
		}
	}
	return path[0] == "*" && slices.ContainsFunc(untyped.List(node), func(item any) bool { return Holds(item, path[1:]) })
}

// Versions returns the entries of a CRD's spec.versions, by name.
func Versions(crd *manifest.Object) map[string]map[string]any {
	versions := map[string]map[string]any{}
	for _, version := range untyped.List(crd.Field("spec", "versions")) {
		name, _ := untyped.Map(version)["name"].(string)
		versions[name] = untyped.Map(version)
	}
	return versions
}

// Of returns a version's schema.
func Of(version map[string]any) map[string]any {
	return untyped.Map(untyped.Map(version["schema"])["openAPIV3Schema"])
}

// Stored returns the schema of the storage version.
func Stored(versions map[string]map[string]any) map[string]any {
	for _, version := range versions {
		if version["storage"] == true {
			return Of(version)
		}
	}
	return nil
}
