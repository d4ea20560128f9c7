package diff

import (
	"fmt"
	"strings"
)

const (
	// longestText is how many lines of a text that comes or goes are printed, and longestLine how many bytes of each.
	longestText = 100
	longestLine = 2000
)

// abridged leaves out of a value that is added or removed whole what nobody would read: the schemas of a CRD, and the
// ends of long texts. JSON output keeps them.
func abridged(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, item := range value {
			if key == "openAPIV3Schema" {
				fields[key] = fmt.Sprintf("(%s, left out here)", count(countProperties(item), "field"))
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

func abridgedText(text string) string {
	lines := strings.Split(text, "\n")
	if left := len(lines) - longestText; left > 1 {
		lines = append(lines[:longestText], fmt.Sprintf("(%s, left out here)", count(left, "more line")))
	}
	for i := range lines {
		lines[i] = clip(lines[i], longestLine)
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
