package values

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/render/internal/tree"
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
	keywords, holds := schema.(map[string]any)
	for keyword, argument := range keywords {
		switch keyword {
		case "default":
		case "title", "description":
			holds = holds && tree.Is[string](argument)
		case "type":
			name, _ := argument.(string)
			holds = holds && hasType[name] != nil && (!exists || hasType[name](value))
		case "items":
			anything, isMap := argument.(map[string]any)
			holds = holds && isMap && len(anything) == 0
		case "properties":
			properties, isMap := argument.(map[string]any)
			values, _ := value.(map[string]any)
			_, closed := keywords["additionalProperties"]
			for name, property := range properties {
				if nested, exists := values[name]; trim(property, nested, exists) && !closed {
					delete(properties, name)
				}
			}
			holds = holds && isMap && len(properties) == 0
		default:
			holds = false
		}
	}
	return holds
}

var hasType = map[string]func(any) bool{
	"object": tree.Is[map[string]any], "array": tree.Is[[]any], "string": tree.Is[string], "boolean": tree.Is[bool], "number": tree.Is[float64],
}
