package mask

import (
	"slices"

	"github.com/topoform/topoform/manifest"
)

// Values returns a chart's values with the known secrets hidden, and also everything that [Credentials] would list.
func (m *Masker) Values(values map[string]any) map[string]any {
	masked, _ := m.maskFields(withoutCredentials(values, false).(map[string]any))
	return masked
}

// withoutCredentials hides values by their position rather than their text, so the same text under another key stays
// readable.
func withoutCredentials(value any, secret bool) any {
	switch value := value.(type) {
	case nil, bool:
		return value
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutCredentials(item, secret)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		isSecret := IsSecret(manifest.New(value))
		for key, item := range value {
			isData := isSecret && key != "metadata" && !slices.Contains(scalarFields(), key)
			fields[key] = withoutCredentials(item, secret || isData || SuggestsCredential(nameOf(value, key)))
		}
		return fields
	}
	if value != "" && (secret || len(Credentials(value)) > 0) {
		return Hidden
	}
	return value
}
