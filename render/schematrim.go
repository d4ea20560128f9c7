package render

import (
	"slices"
	"strings"
)

// trimSchema removes the properties that only name a type, which the value has. Generated schemas are
// thousands of those, and compiling them takes more time and memory than the chart's templates.
func trimSchema(schema, value any) {
	if !reachesFar(schema) {
		trim(schema, value, true)
	}
}

// reachesFar reports whether one part of a schema may depend on another.
func reachesFar(schema any) bool {
	switch schema := schema.(type) {
	case []any:
		return slices.ContainsFunc(schema, reachesFar)
	case map[string]any:
		for keyword, argument := range schema {
			if strings.HasPrefix(keyword, "$") && keyword != "$schema" || keyword == "unevaluatedProperties" || reachesFar(argument) {
				return true
			}
		}
	}
	return false
}

// trim reports whether all that is left of a schema is well formed, and true of the value.
func trim(schema, value any, exists bool) bool {
	keywords, settled := schema.(map[string]any)
	for keyword, argument := range keywords {
		switch keyword {
		case "default":
		case "title", "description":
			settled = settled && is[string](argument)
		case "type":
			name, _ := argument.(string)
			settled = settled && hasType[name] != nil && (!exists || hasType[name](value))
		case "items":
			anything, isMap := argument.(map[string]any)
			settled = settled && isMap && len(anything) == 0
		case "properties":
			properties, isMap := argument.(map[string]any)
			values, _ := value.(map[string]any)
			_, closed := keywords["additionalProperties"]
			for name, property := range properties {
				if nested, exists := values[name]; trim(property, nested, exists) && !closed {
					delete(properties, name)
				}
			}
			settled = settled && isMap && len(properties) == 0
		default:
			settled = false
		}
	}
	return settled
}

var hasType = map[string]func(any) bool{
	"object": is[map[string]any], "array": is[[]any], "string": is[string], "boolean": is[bool], "number": is[float64],
}
