package mask

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
)

// If a template prints a secret without quotes, YAML may split it at a comma, a colon or a line break. The remainder
// becomes a map key, which the apiserver then quotes in an "unknown field" error.

// valueFragmentKeys returns the keys in a Secret that are probably fragments of a value.
func valueFragmentKeys(secret *manifest.Object) []string {
	var names []string
	for _, path := range DataPaths(secret) {
		values, isMap := secret.Field(path...).(map[string]any)
		if name := path[len(path)-1]; !isMap && !isLikelyFieldName(name) {
			names = append(names, name)
		}
		for key := range values {
			if !isValidKey(key) && slices.Contains([]string{"data", "stringData"}, path[0]) {
				names = append(names, key)
			}
		}
	}
	return names
}

// isLikelyFieldName reports whether a key looks like a real field name that is only misspelt or misplaced.
func isLikelyFieldName(name string) bool {
	fields := slices.Concat(scalarFields(), metadataFields(), []string{"data", "stringData"})
	return slices.Contains(fields, name) || text.Closest(name, fields) != "" || IsLowerCaseName(name) && SuggestsCredential(name)
}

// IsLowerCaseName reports whether text looks like a word or a name, rather than a random string.
func IsLowerCaseName(text string) bool {
	return strings.Trim(text, "abcdefghijklmnopqrstuvwxyz-_./") == ""
}

// yamlFragments returns the fragments into which YAML may split an unquoted password. It returns nil for files and
// URLs.
func yamlFragments(password string) []string {
	const longest = 256
	if len(password) > longest || strings.Contains(password, "://") || strings.Contains(password, `":`) {
		return nil
	}
	cut := strings.FieldsFunc(strings.NewReplacer(": ", ",", " #", ",").Replace(password), func(r rune) bool { return strings.ContainsRune(",{}[]\n", r) })
	for i, piece := range cut {
		cut[i] = strings.TrimSpace(piece)
	}
	return slices.DeleteFunc(cut, func(piece string) bool { return len(piece) < minDistinctiveLength || IsLowerCaseName(piece) })
}
