package fields

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// ordered names the built-in lists that have keys, and whose order matters too.
var ordered = []string{"containers", "initContainers", "env", "webhooks"}

// Order is a hash of the order of our items in those lists, or "" if none has two. Moving an item of a list with
// keys changes no owner, so [Hash] does not show it.
func Order(object *manifest.Object, ours *fieldpath.Set) string {
	sequences := order(object.Object, node{below: ours})
	if len(sequences) == 0 {
		return ""
	}
	return Digest(sequences...)
}

func order(value any, ours node) [][]byte {
	if ours.below == nil {
		return nil
	}
	var sequences [][]byte
	for _, name := range slices.Sorted(maps.Keys(untyped.Map(value))) {
		child, owned := untyped.Map(value)[name], ours.field(name)
		if !slices.Contains(ordered, name) || untyped.List(child) == nil {
			sequences = append(sequences, order(child, owned)...)
			continue
		}
		var keys [][]byte
		for _, item := range untyped.List(child) {
			key, _ := untyped.Map(item)["name"].(string)
			if inside := owned.at(fieldpath.KeyElementByFields("name", key)); inside != (node{}) {
				keys = append(keys, []byte(key+"\n"))
				sequences = append(sequences, order(item, inside)...)
			}
		}
		if len(keys) > 1 {
			sequences = append(sequences, keys...)
		}
	}
	return sequences
}
