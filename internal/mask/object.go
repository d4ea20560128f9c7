package mask

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/topoform/topoform/manifest"
)

// IsSecret reports whether the object is a core Secret.
func IsSecret(o *manifest.Object) bool {
	return o != nil && o.GetKind() == "Secret" && o.GroupVersionKind().Group == ""
}

// DataFields names the fields of a Secret that hold values: data and stringData, however they are misspelt.
func DataFields(secret *manifest.Object) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(secret.Object)), func(field string) bool {
		return secret.Object[field] == nil || slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, field)
	})
}

// Object returns o with every secret in it hidden, as [Masker.Value] does. What identifies the object stays.
func (m *Masker) Object(o *manifest.Object) *manifest.Object {
	// What is set below must not reach o.
	content := maps.Clone(o.Object)
	if metadata, isMap := content["metadata"].(map[string]any); isMap {
		content["metadata"] = runtime.DeepCopyJSON(metadata)
	}
	if IsSecret(o) {
		maps.DeleteFunc(content, func(field string, _ any) bool { return slices.Contains(DataFields(o), field) })
	}
	content, _ = m.fields(content)
	masked := manifest.New(content)
	masked.Source = o.Source
	masked.SetAPIVersion(o.GetAPIVersion())
	masked.SetKind(o.GetKind())
	masked.SetName(o.GetName())
	masked.SetNamespace(o.GetNamespace())
	if !IsSecret(o) {
		return masked
	}
	for _, field := range DataFields(o) {
		masked.Object[field] = hideValues(o.Field(field))
	}
	if annotations, ok := masked.Field("metadata", "annotations").(map[string]any); ok && annotations[corev1.LastAppliedConfigAnnotation] != nil {
		annotations[corev1.LastAppliedConfigAnnotation] = Hidden
	}
	return masked
}

func hideValues(data any) any {
	values, ok := data.(map[string]any)
	if !ok {
		return Hidden
	}
	hidden := make(map[string]any, len(values))
	for key := range values {
		hidden[key] = Hidden
	}
	return hidden
}

// Value masks decoded JSON, and shares with it the parts that hold no secret. key is the name that the value
// stands under, which can give it away as a checksum.
func (m *Masker) Value(key string, value any) any {
	masked, _ := m.value(key, value)
	return masked
}

func (m *Masker) value(key string, value any) (_ any, changed bool) {
	switch typed := value.(type) {
	case map[string]any:
		return m.fields(typed)
	case []any:
		for i, item := range typed {
			if masked, hidden := m.value(key, item); hidden {
				if !changed {
					typed, changed = slices.Clone(typed), true
				}
				typed[i], value = masked, typed
			}
		}
	case string:
		if m.knowsSecrets() && isChecksum(key, typed) {
			return Hidden, true
		} else if masked := m.Text(typed); masked != typed {
			return masked, true
		}
	case int64:
		// A PIN may be written unquoted. Counts and ports, which are shorter, stay readable.
		if digits := strconv.FormatInt(typed, 10); len(digits) >= distinctive && m.Text(digits) == Hidden {
			return Hidden, true
		}
	}
	return value, changed
}

func (m *Masker) fields(fields map[string]any) (masked map[string]any, changed bool) {
	masked = fields
	for key, value := range fields {
		label := key
		if name, ok := fields["name"].(string); ok && key == "value" {
			label = name // an environment variable
		}
		maskedKey := m.Key(key)
		if maskedValue, hidden := m.value(label, value); hidden || maskedKey != key {
			if !changed {
				masked, changed = maps.Clone(fields), true
			}
			delete(masked, key)
			masked[maskedKey] = maskedValue
		}
	}
	return masked, changed
}

// Key masks the name of a field. Short secrets are let be, as they would hide the API's own words.
func (m *Masker) Key(key string) string {
	if !m.knowsSecrets() {
		return key
	}
	return hide(key, m.index().findWhere(key, func(n needle) bool { return n.reach != wholeWord }))
}
