package health

import (
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
)

// Condition returns the object's condition of that type if it is True, or else nil.
func Condition(object *manifest.Object, name string) map[string]any {
	if found := conditionOf(object, name); found.isTrue() {
		return found
	}
	return nil
}

// condition is one entry of status.conditions, or nil. It is not a metav1.Condition, because some controllers write
// timestamps and value types that do not decode into that type.
type condition map[string]any

func (c condition) name() string    { return c.text("type") }
func (c condition) reason() string  { return c.text("reason") }
func (c condition) message() string { return c.text("message") }

func (c condition) text(key string) string {
	text, _ := c[key].(string)
	return text
}

func (c condition) isTrue() bool {
	return c["status"] == true || strings.EqualFold(c.text("status"), "True")
}

func (c condition) String() string {
	if c.isTrue() {
		return joinMessage(c.name(), c.reason(), c.message())
	}
	return joinMessage("not "+c.name(), c.reason(), c.message())
}

func conditionOf(object *manifest.Object, name string) condition {
	for _, c := range asConditions(object.Field("status", "conditions")) {
		if c.name() == name {
			return c
		}
	}
	return nil
}

func asConditions(field any) []condition {
	list, _ := field.([]any)
	var conditions []condition
	for _, item := range list {
		if c, ok := item.(map[string]any); ok {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// nestedConditions returns the top-level conditions of a status, followed by nested ones, such as those of a route's
// parents.
func nestedConditions(node any) []condition {
	var found []condition
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			found = append(found, nestedConditions(item)...)
		}
	case map[string]any:
		found = asConditions(node["conditions"])
		for _, key := range slices.Sorted(maps.Keys(node)) {
			found = append(found, nestedConditions(node[key])...)
		}
	}
	return found
}
