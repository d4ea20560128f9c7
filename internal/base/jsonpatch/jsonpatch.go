// Package jsonpatch builds JSON patch (RFC 6902) operations. Add and Remove are idempotent, so a client may safely
// resend a patch whose response was lost.
package jsonpatch

// Operation is one step of a patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Add sets a field, whether or not it exists.
func Add(path string, value any) Operation {
	return Operation{"add", path, value}
}

// Remove removes a field, whether or not it exists.
func Remove(path string) []Operation {
	return []Operation{Add(path, nil), {Op: "remove", Path: path}}
}

// Test fails the patch as Invalid unless the field has that value.
func Test(path string, value any) Operation {
	return Operation{"test", path, value}
}
