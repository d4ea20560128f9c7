package engine

import (
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
)

// dict is Sprig's dict, except when $ lands in the place of a key because an argument is missing. Sprig would print the
// whole chart as that key, with addresses that differ from run to run.
func (r *run) dict(pairs ...any) (map[string]any, error) {
	for i := 0; i < len(pairs); i += 2 {
		if root, isValues := pairs[i].(chartutil.Values); isValues && root["Capabilities"] != nil {
			pairs[i] = "map[…]"
		} else if err := r.inspect(pairs[i]); err != nil {
			return nil, err
		}
	}
	return fromSprig[func(...any) map[string]any]("dict")(pairs...), nil
}

// sortedKeys and sortedValues replace Sprig's keys and values, whose random order would make every apply a change.
func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

// deepCopy copies maps and lists directly. Sprig's uses reflection, and copies a chart's files byte by byte.
func deepCopy(value any) any {
	switch value := value.(type) {
	case string, bool, int, int64, float64, files: // No function can change .Files.
		return value
	case chartutil.Values:
		return chartutil.Values(deepCopy(map[string]any(value)).(map[string]any))
	case map[string]any:
		copied := maps.Clone(value)
		for key, item := range value {
			if item != nil {
				copied[key] = deepCopy(item)
			}
		}
		return copied
	case []any:
		copied := slices.Clone(value)
		for i, item := range value {
			if item != nil {
				copied[i] = deepCopy(item)
			}
		}
		return copied
	}
	return fromSprig[func(any) any]("deepCopy")(value)
}
