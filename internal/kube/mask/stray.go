package mask

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
)

// A template that prints a value with no quotes lets YAML cut it at a comma, a colon or a line break. The rest
// becomes the name of a field, and the apiserver quotes that as an unknown one.

// strayNames lists the names in a Secret that are more likely the rest of a value.
func strayNames(secret *manifest.Object) []string {
	var names []string
	for _, path := range DataPaths(secret) {
		values, isMap := secret.Field(path...).(map[string]any)
		if name := path[len(path)-1]; !isMap && !isMeantAsName(name) {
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

// isMeantAsName reports whether a name is that of a field which is only misspelt or misplaced.
func isMeantAsName(name string) bool {
	fields := slices.Concat(scalarFields(), metadataFields(), []string{"data", "stringData"})
	return slices.Contains(fields, name) || text.Closest(name, fields) != "" || IsLowerCaseName(name) && SuggestsCredential(name)
}

// IsLowerCaseName reports whether text looks like a word or a name, and not like something drawn at random.
func IsLowerCaseName(text string) bool {
	return strings.Trim(text, "abcdefghijklmnopqrstuvwxyz-_./") == ""
}

// pieces returns what YAML may cut a password into. A file or a URL is none.
func pieces(password string) []string {
	const longest = 256
	if len(password) > longest || strings.Contains(password, "://") || strings.Contains(password, `":`) {
		return nil
	}
	cut := strings.FieldsFunc(strings.NewReplacer(": ", ",", " #", ",").Replace(password), func(r rune) bool { return strings.ContainsRune(",{}[]\n", r) })
	for i, piece := range cut {
		cut[i] = strings.TrimSpace(piece)
	}
	return slices.DeleteFunc(cut, func(piece string) bool { return len(piece) < distinctive || IsLowerCaseName(piece) })
}
