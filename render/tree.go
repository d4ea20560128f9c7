package render

import (
	"iter"
	"maps"
	"slices"
	"strconv"
)

// copyTree copies maps and lists. Unlike runtime.DeepCopyJSON it takes any scalar.
func copyTree(value any) any { return copyWith(value, nil) }

// copyWith copies maps and lists, and all else with copyLeaf unless that is nil.
func copyWith(value any, copyLeaf func(any) any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := maps.Clone(value)
		for key, item := range value {
			if copyLeaf != nil || is[map[string]any](item) || is[[]any](item) {
				copied[key] = copyWith(item, copyLeaf)
			}
		}
		return copied
	case []any:
		copied := slices.Clone(value)
		for i, item := range value {
			copied[i] = copyWith(item, copyLeaf)
		}
		return copied
	}
	if copyLeaf != nil {
		return copyLeaf(value)
	}
	return value
}

// scalars visits the leaves of a tree with their paths, which it reuses. In a path, a list's entry goes by
// its name if it has one, so that paths still agree after a list has been reordered.
func scalars(tree any) iter.Seq2[[]string, any] {
	return func(yield func([]string, any) bool) { visitScalars(tree, nil, yield) }
}

func visitScalars(value any, path []string, yield func([]string, any) bool) bool {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, item := range value {
			if !visitScalars(item, append(path, key), yield) {
				return false
			}
		}
	case []any:
		for i, item := range value {
			entry, _ := item.(map[string]any)
			name, named := entry["name"].(string)
			if !named {
				name = strconv.Itoa(i)
			}
			if !visitScalars(item, append(path, name), yield) {
				return false
			}
		}
	default:
		return yield(path, value)
	}
	return true
}

// replaceText returns the tree with each string replaced, keys too. It changes lists in place.
func replaceText(value any, replace func(string) string) any {
	switch value := value.(type) {
	case string:
		return replace(value)
	case []any:
		for i, item := range value {
			value[i] = replaceText(item, replace)
		}
	case map[string]any:
		replaced := make(map[string]any, len(value))
		for key, item := range value {
			replaced[replace(key)] = replaceText(item, replace)
		}
		return replaced
	}
	return value
}
