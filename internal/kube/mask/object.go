package mask

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/topoform/topoform/manifest"
)

// IsSecret reports whether the object is a core Secret. It accepts a misspelt kind or apiVersion, because the
// apiserver's error would quote such an object. Custom resources are excluded by the dot in their group.
func IsSecret(o *manifest.Object) bool {
	if o == nil || !strings.EqualFold(strings.TrimSuffix(o.GetKind(), "s"), "Secret") {
		return false
	}
	return !strings.Contains(o.GroupVersionKind().Group, ".")
}

// DataPaths returns the paths of the fields of a Secret that hold values. To cover a misspelt or wrongly indented data
// or stringData, it returns every field except those that are known to hold something else.
func DataPaths(secret *manifest.Object) [][]string {
	var paths [][]string
	add := func(isKnown func(key string, value any) bool, parent ...string) {
		fields, _ := secret.Field(parent...).(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if fields[key] != nil && !isKnown(key, fields[key]) {
				paths = append(paths, append(slices.Clip(parent), key))
			}
		}
	}
	isScalar := func(_ string, value any) bool {
		_, isMap := value.(map[string]any)
		return !isMap
	}
	add(func(key string, value any) bool {
		return key == "metadata" || slices.Contains(scalarFields(), key) && isScalar(key, value)
	})
	add(func(key string, value any) bool {
		return slices.Contains(metadataFields(), key) || slices.Contains(scalarFields(), key) && isScalar(key, value)
	}, "metadata")
	add(isScalar, "metadata", "labels")
	add(isScalar, "metadata", "annotations")
	return paths
}

func scalarFields() []string { return []string{"apiVersion", "kind", "type", "immutable"} }

var metadataFields = sync.OnceValue(func() []string {
	var names []string
	for field := range reflect.TypeFor[metav1.ObjectMeta]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
})

// Object returns a copy of o with every secret hidden, as [Masker.Value] does. The apiVersion, kind, name and namespace
// are never masked.
func (m *Masker) Object(o *manifest.Object) *manifest.Object {
	// Copy the parts that are modified below.
	content := maps.Clone(o.Object)
	if metadata, isMap := content["metadata"].(map[string]any); isMap {
		content["metadata"] = runtime.DeepCopyJSON(metadata)
	}
	var dataPaths [][]string
	if IsSecret(o) {
		dataPaths = DataPaths(o)
	}
	for _, path := range dataPaths {
		unstructured.RemoveNestedField(content, path...)
	}
	content, _ = m.maskFields(content)
	masked := manifest.New(content)
	masked.Source = o.Source
	masked.SetAPIVersion(o.GetAPIVersion())
	masked.SetKind(o.GetKind())
	masked.SetName(o.GetName())
	masked.SetNamespace(o.GetNamespace())
	if !IsSecret(o) {
		return masked
	}
	for _, path := range dataPaths {
		hidden := m.hideValues(o.Field(path...))
		path[len(path)-1] = m.Key(path[len(path)-1])
		_ = unstructured.SetNestedField(masked.Object, hidden, path...) // Its parents are maps.
	}
	if annotations, ok := masked.Field("metadata", "annotations").(map[string]any); ok && annotations[corev1.LastAppliedConfigAnnotation] != nil {
		annotations[corev1.LastAppliedConfigAnnotation] = Hidden
	}
	return masked
}

func (m *Masker) hideValues(data any) any {
	values, ok := data.(map[string]any)
	if !ok {
		return Hidden
	}
	hidden := make(map[string]any, len(values))
	for key := range values {
		hidden[m.DataKey(key)] = Hidden
	}
	return hidden
}

// Value masks decoded JSON. The result shares the parts that hold no secret with the input. key is the name of the
// value's field, which is used to recognize checksums.
func (m *Masker) Value(key string, value any) any {
	masked, _ := m.maskValue(key, value)
	return masked
}

func (m *Masker) maskValue(key string, value any) (_ any, changed bool) {
	switch typed := value.(type) {
	case map[string]any:
		return m.maskFields(typed)
	case []any:
		for i, item := range typed {
			if masked, hidden := m.maskValue(key, item); hidden {
				if !changed {
					typed = slices.Clone(typed)
					changed = true
				}
				typed[i] = masked
				value = typed
			}
		}
	case string:
		if m.knowsSecrets() && (m.index().exactValues[typed] || isChecksum(key, typed)) {
			return Hidden, true
		}
		if masked := m.Text(typed); masked != typed {
			return masked, true
		}
	case int64:
		if m.hidesNumber(strconv.FormatInt(typed, 10)) {
			return Hidden, true
		}
	case float64:
		if m.hidesNumber(strconv.FormatFloat(typed, 'f', -1, 64)) {
			return Hidden, true
		}
	}
	return value, changed
}

// hidesNumber reports whether a number is a secret, such as an unquoted PIN. Short numbers such as counts and ports
// stay readable even if a Secret happens to hold the same number.
func (m *Masker) hidesNumber(digits string) bool {
	return m.knowsSecrets() && (m.index().exactValues[digits] || len(digits) >= minDistinctiveLength && m.Text(digits) == Hidden)
}

func (m *Masker) maskFields(fields map[string]any) (masked map[string]any, changed bool) {
	masked = fields
	for key, value := range fields {
		maskedKey := m.Key(key)
		if maskedValue, hidden := m.maskValue(nameOf(fields, key), value); hidden || maskedKey != key {
			if !changed {
				masked = maps.Clone(fields)
				changed = true
			}
			delete(masked, key)
			masked[maskedKey] = maskedValue
		}
	}
	return masked, changed
}

// Key masks the name of a field. It ignores the patterns that match whole words only, because those would hide ordinary
// field names.
func (m *Masker) Key(key string) string {
	if !m.knowsSecrets() {
		return key
	}
	return hideSpans(key, m.index().findWhere(key, func(p pattern) bool { return p.mode != wholeWord }))
}

// DataKey masks a key of a Secret's data. A valid key is not masked, because it is as public as the Secret's name.
func (m *Masker) DataKey(key string) string {
	if isValidKey(key) {
		return key
	}
	return m.Key(key)
}

func isValidKey(key string) bool { return len(validation.IsConfigMapKey(key)) == 0 }
