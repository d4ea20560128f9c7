// Package untyped reads decoded JSON whose shape is not known. A value of another type than expected reads as nil.
package untyped

// Map returns value as an object, or nil.
func Map(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

// List returns value as an array, or nil.
func List(value any) []any {
	list, _ := value.([]any)
	return list
}
