package text

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

type entry struct{ key, value *yaml.Node }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// entries lists a map's keys, with those merged in by "<<" that it does not set itself.
func entries(mapping *yaml.Node) []entry {
	var own, merged []entry
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		switch {
		case key.ShortTag() != "!!merge":
			own = append(own, entry{key, value})
		case value.Kind == yaml.SequenceNode:
			for _, source := range value.Content {
				merged = append(merged, entries(resolve(source))...)
			}
		default:
			merged = append(merged, entries(value)...)
		}
	}
	for _, candidate := range merged {
		if !slices.ContainsFunc(own, func(e entry) bool { return e.key.Value == candidate.key.Value }) {
			own = append(own, candidate)
		}
	}
	return own
}

// untyped reads a node as Helm reads values, which is by YAML 1.1 and with dates left as text.
func untyped(node *yaml.Node) any {
	switch node = resolve(node); node.Kind {
	case yaml.MappingNode:
		mapping := map[string]any{}
		for _, entry := range entries(node) {
			mapping[entry.key.Value] = untyped(entry.value)
		}
		return mapping
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			list[i] = untyped(item)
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
