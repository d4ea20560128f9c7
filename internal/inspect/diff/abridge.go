package diff

import (
	"fmt"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
)

const (
	// Of a text that is added or removed, maxTextLines lines are printed, and maxLineBytes bytes of each.
	maxTextLines = 100
	maxLineBytes = 2000
)

// abridged shortens a value that is added or removed as a whole. It leaves out the schemas of a CRD and the ends of
// long texts, which JSON output keeps.
func abridged(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, item := range value {
			if key == "openAPIV3Schema" {
				fields[key] = fmt.Sprintf("(%s, left out here)", text.Count(countProperties(item), "field"))
			} else {
				fields[key] = abridged(item)
			}
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = abridged(item)
		}
		return items
	case string:
		return abridgedText(value)
	}
	return value
}

func abridgedText(value string) string {
	lines := strings.Split(value, "\n")
	if left := len(lines) - maxTextLines; left > 1 {
		lines = append(lines[:maxTextLines], fmt.Sprintf("(%s, left out here)", text.Count(left, "more line")))
	}
	for i := range lines {
		lines[i] = clip(lines[i], maxLineBytes)
	}
	return strings.Join(lines, "\n")
}

func countProperties(schema any) int {
	fields, _ := schema.(map[string]any)
	if fields == nil {
		return 0
	}
	properties, _ := fields["properties"].(map[string]any)
	total := len(properties) + countProperties(fields["items"]) + countProperties(fields["additionalProperties"])
	for _, property := range properties {
		total += countProperties(property)
	}
	return total
}
