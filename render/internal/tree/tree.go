// Package tree has helpers for the nested maps, lists and scalars that YAML decodes to.
package tree

import (
	"iter"
	"maps"
	"slices"
	"strconv"
)

// Is reports whether value is a T.
func Is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

// Copy makes a deep copy. Unlike runtime.DeepCopyJSON, it accepts scalars of any type.
func Copy(content map[string]any) map[string]any {
	copied := maps.Clone(content)
	for key, value := range content {
		if Is[map[string]any](value) || Is[[]any](value) {
			copied[key] = copyValue(value)
		}
	}
	return copied
}

func copyValue(value any) any {
	switch value := value.(type) {
	case map[string]any:
		return Copy(value)
	case []any:
		copied := slices.Clone(value)
		for i, item := range value {
			copied[i] = copyValue(item)
		}
		return copied
	}
	return value
}

// At returns the value at a path of keys and indexes, or nil.
func At(value any, path []string) any {
	for _, key := range path {
		value, _ = Child(value, key)
	}
	return value
}

// Child returns the entry of a map, or the item of a list whose index is key.
func Child(value any, key string) (child any, found bool) {
	switch value := value.(type) {
	case map[string]any:
		child, found = value[key]
	case []any:
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(value) {
			return value[i], true
		}
	}
	return child, found
}

// Keys returns the sorted keys of a map, or the indexes of a list.
func Keys(value any) []string {
	entries, _ := value.(map[string]any)
	keys := slices.Sorted(maps.Keys(entries))
	items, _ := value.([]any)
	for i := range items {
		keys = append(keys, strconv.Itoa(i))
	}
	return keys
}

// Scalars visits the leaves of a tree with their paths. The path's storage is reused, so copy a path to keep it.
func Scalars(tree any) iter.Seq2[[]string, any] {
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
			if !visitScalars(item, append(path, strconv.Itoa(i)), yield) {
				return false
			}
		}
	default:
		return yield(path, value)
	}
	return true
}

// ReplaceText returns a copy of a tree in which replace has been applied to every string, including keys.
func ReplaceText(value any, replace func(string) string) any {
	switch value := value.(type) {
	case string:
		return replace(value)
	case []any:
		replaced := make([]any, len(value))
		for i, item := range value {
			replaced[i] = ReplaceText(item, replace)
		}
		return replaced
	case map[string]any:
		replaced := make(map[string]any, len(value))
		for key, item := range value {
			replaced[replace(key)] = ReplaceText(item, replace)
		}
		return replaced
	}
	return value
}
