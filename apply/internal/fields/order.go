package fields

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// orderedLists names the built-in lists that are merged by key, but whose order also matters.
var orderedLists = []string{"containers", "initContainers", "env", "webhooks"}

// OrderHash returns a hash of the order of the owned items in orderedLists, or "" if no list has two owned items.
// Reordering such a list does not change managedFields, so [Hash] does not detect it.
func OrderHash(object *manifest.Object, ours *fieldpath.Set) string {
	sequences := itemOrder(object.Object, node{children: ours})
	if len(sequences) == 0 {
		return ""
	}
	return Digest(sequences...)
}

func itemOrder(value any, ours node) [][]byte {
	if ours.children == nil {
		return nil
	}
	var sequences [][]byte
	for _, name := range slices.Sorted(maps.Keys(untyped.Map(value))) {
		child, owned := untyped.Map(value)[name], ours.field(name)
		if !slices.Contains(orderedLists, name) || untyped.List(child) == nil {
			sequences = append(sequences, itemOrder(child, owned)...)
			continue
		}
		var keys [][]byte
		for _, item := range untyped.List(child) {
			key, _ := untyped.Map(item)["name"].(string)
			if inside := owned.at(fieldpath.KeyElementByFields("name", key)); inside != (node{}) {
				keys = append(keys, []byte(key+"\n"))
				sequences = append(sequences, itemOrder(item, inside)...)
			}
		}
		if len(keys) > 1 {
			sequences = append(sequences, keys...)
		}
	}
	return sequences
}
