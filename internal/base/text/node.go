package text

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

type entry struct{ key, value *yaml.Node }

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// mapEntries lists a map's entries, followed by those that it merges in with "<<" and does not override.
func mapEntries(mapping *yaml.Node) []entry {
	var own, merged []entry
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := followAlias(pair[0]), followAlias(pair[1])
		switch {
		case key.ShortTag() != "!!merge":
			own = append(own, entry{key, value})
		case value.Kind == yaml.SequenceNode:
			for _, source := range value.Content {
				merged = append(merged, mapEntries(followAlias(source))...)
			}
		default:
			merged = append(merged, mapEntries(value)...)
		}
	}
	for _, candidate := range merged {
		if !slices.ContainsFunc(own, func(e entry) bool { return e.key.Value == candidate.key.Value }) {
			own = append(own, candidate)
		}
	}
	return own
}

// toUntyped decodes a node as Helm decodes values: by the rules of YAML 1.1, with dates left as strings.
func toUntyped(node *yaml.Node) any {
	node = followAlias(node)
	switch node.Kind {
	case yaml.MappingNode:
		mapping := map[string]any{}
		for _, entry := range mapEntries(node) {
			mapping[entry.key.Value] = toUntyped(entry.value)
		}
		return mapping
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = toUntyped(item)
		}
		return list
	default:
		return scalar(node)
	}
}

func scalar(node *yaml.Node) any {
	var (
		truth bool
		value any
	)
	switch tag := node.ShortTag(); {
	case tag == "!!str" && node.Style == 0 && node.Decode(&truth) == nil:
		return truth
	case tag != "!!timestamp" && node.Decode(&value) == nil:
		return value
	default:
		return node.Value
	}
}
