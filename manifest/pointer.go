package manifest

import "strings"

// Segments returns the keys and indexes in a JSON pointer, such as /metadata/labels/a~1b.
func Segments(pointer string) []string {
	parts := strings.Split(pointer, "/")[1:]
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(strings.ReplaceAll(part, "~1", "/"), "~0", "~")
	}
	return parts
}
