package values

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/render/internal/tree"
)

// trimSchema removes the properties that only state a type, if the value has that type. Generated schemas have
// thousands of such properties, and compiling them takes more time and memory than running the chart's templates.
//
// It reports whether every type that it checked was right. All values for which that holds give the same trimmed
// schema.
func trimSchema(schema, value any) (typesMatch bool) {
	var t trimmer
	if !hasReferences(schema) {
		t.trim(schema, value, true)
	}
	return !t.foundWrongType
}

type trimmer struct{ foundWrongType bool }

// hasReferences reports whether one part of a schema may depend on another, which makes trimming unsafe.
func hasReferences(schema any) bool {
	switch schema := schema.(type) {
	case []any:
		return slices.ContainsFunc(schema, hasReferences)
	case map[string]any:
		for keyword, argument := range schema {
			isReference := strings.HasPrefix(keyword, "$") && keyword != "$schema"
			if isReference || keyword == "unevaluatedProperties" || hasReferences(argument) {
				return true
			}
		}
	}
	return false
}

// trim removes the satisfied properties from a schema. It reports whether the rest is well formed and certainly
// satisfied too, so that the caller can remove the whole schema. exists is false for a value that is absent.
func (t *trimmer) trim(schema, value any, exists bool) bool {
	keywords, isSatisfied := schema.(map[string]any)
	for keyword, argument := range keywords {
		switch keyword {
		case "default":
		case "title", "description":
			isSatisfied = isSatisfied && tree.Is[string](argument)
		case "type":
			name, _ := argument.(string)
			isWrong := hasType[name] != nil && exists && !hasType[name](value)
			t.foundWrongType = t.foundWrongType || isWrong
			isSatisfied = isSatisfied && hasType[name] != nil && !isWrong
		case "items":
			anything, isMap := argument.(map[string]any)
			isSatisfied = isSatisfied && isMap && len(anything) == 0
		case "properties":
			properties, isMap := argument.(map[string]any)
			values, _ := value.(map[string]any)
			_, hasAdditional := keywords["additionalProperties"]
			for name, property := range properties {
				nested, exists := values[name]
				isRedundant := t.trim(property, nested, exists)
				// With additionalProperties, removing a property would change which names are allowed.
				if isRedundant && !hasAdditional {
					delete(properties, name)
				}
			}
			isSatisfied = isSatisfied && isMap && len(properties) == 0
		default:
			isSatisfied = false
		}
	}
	return isSatisfied
}

var hasType = map[string]func(any) bool{
	"object": tree.Is[map[string]any], "array": tree.Is[[]any], "string": tree.Is[string], "boolean": tree.Is[bool], "number": tree.Is[float64],
}
