// Package crdschema compares two OpenAPI schemas of a CRD, to find the fields whose data a schema change would lose.
// [LostPaths] lists those fields, and [HasValue] checks whether a custom resource uses one of them.
package crdschema

import (
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// LostPaths lists the paths that the schema from keeps and the schema to prunes. A * in a path stands for any item or
// key. path is the location of both schemas, and is nil at the root.
func LostPaths(from, to map[string]any, path []string) [][]string {
	const preserves = "x-kubernetes-preserve-unknown-fields"
	var lost [][]string
	descend := func(name string, from, to map[string]any, open bool) {
		if below := append(slices.Clone(path), name); to != nil {
			lost = append(lost, LostPaths(from, to, below)...)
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
		// The old schema kept arbitrary keys, and the new schema keeps only its named properties.
		kept := slices.Sorted(maps.Keys(untyped.Map(to["properties"])))
		if len(path) == 0 {
			kept = append(kept, "apiVersion", "kind", "metadata")
		}
		return append(lost, append(slices.Clone(path), anyKeyExcept+strings.Join(kept, ",")))
	}
	descend("*", untyped.Map(from["additionalProperties"]), untyped.Map(to["additionalProperties"]), open)
	return lost
}

const anyKeyExcept = "* but "

// HasValue reports whether a resource has a value at a path that [LostPaths] returned.
func HasValue(node any, path []string) bool {
	if len(path) == 0 {
		return node != nil
	}
	exceptions, open := strings.CutPrefix(path[0], anyKeyExcept)
	for key, value := range untyped.Map(node) {
		matches := key == path[0] || path[0] == "*" || open && !slices.Contains(strings.Split(exceptions, ","), key)
		if matches && HasValue(value, path[1:]) {
			return true
		}
	}
	return path[0] == "*" && slices.ContainsFunc(untyped.List(node), func(item any) bool { return HasValue(item, path[1:]) })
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

// Schema returns the schema of one entry of spec.versions.
func Schema(version map[string]any) map[string]any {
	return untyped.Map(untyped.Map(version["schema"])["openAPIV3Schema"])
}

// StorageSchema returns the schema of the storage version.
func StorageSchema(versions map[string]map[string]any) map[string]any {
	for _, version := range versions {
		if version["storage"] == true {
			return Schema(version)
		}
	}
	return nil
}
