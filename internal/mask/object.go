package mask

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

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

// Object returns a copy of o with every secret in it hidden. What identifies the object stays.
func (m *Masker) Object(o *manifest.Object) *manifest.Object {
	content := o.Object
	if IsSecret(o) {
		content = maps.Clone(content)
		maps.DeleteFunc(content, func(field string, _ any) bool { return slices.Contains(DataFields(o), field) })
	}
	masked := manifest.New(m.fields(content))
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

// Value returns a masked copy of decoded JSON. key is the name that the value stands under, which can
// give it away as a checksum.
func (m *Masker) Value(key string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		return m.fields(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = m.Value(key, item)
		}
		return items
	case string:
		if m.knowsSecrets() && isChecksum(key, value) {
			return Hidden
		}
		return m.Text(value)
	case int64:
		// A PIN may be written unquoted. Counts and ports, which are shorter, stay readable.
		if digits := strconv.FormatInt(value, 10); len(digits) >= distinctive && m.Text(digits) == Hidden {
			return Hidden
		}
	}
	return value
}

func (m *Masker) fields(fields map[string]any) map[string]any {
	masked := make(map[string]any, len(fields))
	for key, value := range fields {
		label := key
		if name, ok := fields["name"].(string); ok && key == "value" {
			label = name // an environment variable
		}
		masked[m.Key(key)] = m.Value(label, value)
	}
	return masked
}

// Key masks the name of a field. Short secrets are let be, as they would hide the API's own words.
func (m *Masker) Key(key string) string {
	if !m.knowsSecrets() {
		return key
	}
	return hide(key, m.index().findWhere(key, func(n needle) bool { return n.reach != wholeWord }))
}
