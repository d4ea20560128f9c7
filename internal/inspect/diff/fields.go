// Package diff compares objects field by field and prints the result, with secrets masked.
//
// [Fields] compares two states of one object, and [Objects] compares two sets of manifests. The result for each object
// is an [Entry]. A [Report] gathers entries and effects, and [Report.Print] writes it as text or Markdown. Before
// printing, a change that many objects share is grouped into one block (blocks.go).
package diff

import (
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// Change is what happens to a field.
type Change string

// The changes.
const (
	Added     Change = "added"
	Removed   Change = "removed"
	Changed   Change = "changed"
	Reordered Change = "reordered" // Before and After list the items' names
)

// Field is one difference. Before and After are decoded JSON, already masked.
type Field struct {
	Path   string `json:"path"`
	Change Change `json:"change"`
	Before any    `json:"before,omitempty"`
	After  any    `json:"after,omitempty"`
}

// Fields returns the differences between two states of an object, either of which may be nil. It ignores status and the
// metadata that the apiserver sets. For a Secret it reports only which keys change.
func Fields(before, after *manifest.Object, masker *mask.Masker) []Field {
	c := comparison{masker: masker}
	old, updated := comparableContent(before), comparableContent(after)
	if before == nil || after == nil {
		delete(old, "apiVersion")
		delete(updated, "apiVersion")
	}
	if mask.IsSecret(before) || mask.IsSecret(after) {
		c.compareSecretData(extractSecretData(old), extractSecretData(updated))
	}
	c.compareMaps("", "", old, updated)
	return c.fields
}

// comparableContent returns the part of an object that is compared. Its top two levels are copies.
func comparableContent(o *manifest.Object) map[string]any {
	if o == nil {
		return comparableContent(manifest.New(map[string]any{}))
	}
	fields := maps.Clone(o.Object)
	delete(fields, "kind")
	delete(fields, "status")
	metadata := cloneMap(fields["metadata"])
	for _, key := range []string{
		"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp",
		"deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink",
	} {
		delete(metadata, key)
	}
	annotations := cloneMap(metadata["annotations"])
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	metadata["annotations"] = annotations
	metadata["labels"] = cloneMap(metadata["labels"])
	fields["metadata"] = metadata
	return fields
}

func cloneMap(value any) map[string]any {
	clone := map[string]any{}
	fields, _ := value.(map[string]any)
	maps.Copy(clone, fields)
	return clone
}

// extractSecretData removes a Secret's values from its content, and returns them as the apiserver would store them.
func extractSecretData(secret map[string]any) map[string]any {
	data := map[string]any{}
	object := manifest.New(secret)
	for _, path := range mask.DataPaths(object) {
		for key, value := range cloneMap(object.Field(path...)) {
			if len(path) > 1 {
				// This misplaced key will not be stored, so it must not look like a real one.
				key = strings.Join(path, ".") + "." + key
			}
			if text, ok := value.(string); ok && path[0] != "data" && text != mask.Hidden {
				value = base64.StdEncoding.EncodeToString([]byte(text))
			}
			data[key] = value
		}
		unstructured.RemoveNestedField(secret, path...)
	}
	return data
}

type comparison struct {
	masker *mask.Masker
	fields []Field
}

func (c *comparison) compareSecretData(before, after map[string]any) {
	hidden := func(value any) any {
		if value == nil {
			return nil
		}
		return mask.Hidden
	}
	for _, key := range sortedKeysOfBoth(before, after) {
		if !reflect.DeepEqual(before[key], after[key]) {
			c.addField(joinPath("data", c.masker.DataKey(key)), "", hidden(before[key]), hidden(after[key]))
		}
	}
}

// compareValues compares the values at path. name is the nearest name of a field or an item above them, which the
// masker uses to recognize a secret.
func (c *comparison) compareValues(path, name string, before, after any) {
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			c.compareMaps(path, name, before, after)
			return
		}
	case []any:
		if after, ok := after.([]any); ok {
			c.compareLists(path, name, before, after)
			return
		}
	}
	if !equal(before, after) {
		c.addField(path, name, before, after)
	}
}

func (c *comparison) compareMaps(path, name string, before, after map[string]any) {
	for _, key := range sortedKeysOfBoth(before, after) {
		if equal(before[key], after[key]) {
			continue
		}
		label := key
		if key == "value" {
			label = name // The value of an environment variable is masked by the variable's name.
		}
		c.compareValues(joinPath(path, c.masker.Key(key)), label, before[key], after[key])
	}
}

func (c *comparison) addField(path, name string, before, after any) {
	field := Field{Path: path, Change: Changed, Before: c.masker.Value(name, before), After: c.masker.Value(name, after)}
	old, wasText := field.Before.(string)
	if updated, isText := field.After.(string); wasText && isText && updated != after {
		field.Before = hideReplaced(old, updated)
	}
	if before == nil {
		field.Change = Added
	} else if after == nil {
		field.Change = Removed
	}
	c.fields = append(c.fields, field)
}

// equal compares decoded JSON as the apiserver reads it: null is absent, and 1.0 is 1.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && equalMaps(a, b)
	case string:
		return b == a
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case int64:
		return b == a || b == float64(a)
	case float64:
		whole, ok := b.(int64)
		return b == a || ok && float64(whole) == a
	}
	return reflect.DeepEqual(a, b)
}

func equalMaps(a, b map[string]any) bool {
	set := 0
	for key, value := range a {
		if !equal(value, b[key]) {
			return false
		}
		if value != nil {
			set++
		}
	}
	if set == len(b) {
		return true
	}
	for key, value := range b {
		if value != nil && a[key] == nil {
			return false
		}
	}
	return true
}

func sortedKeysOfBoth(a, b map[string]any) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func joinPath(path, key string) string {
	switch {
	case !isName(key, "-_"):
		return path + "[" + strconv.Quote(key) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

// isName reports whether text has only ASCII letters, digits and the given punctuation.
func isName(text, punctuation string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(punctuation, r)
	})
}
