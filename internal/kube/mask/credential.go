package mask

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/topoform/topoform/internal/base/yamlvalue"
	"github.com/topoform/topoform/manifest"
)

// credentialWords is the program's one list of the words that give a name away as a credential's.
const credentialWords = `pass|pwd|secret|token|key|auth|cred|salt|cookie`

// SuggestsCredential reports whether a name, such as a key or an environment variable, may be a credential's.
func SuggestsCredential(name string) bool {
	name = strings.ToLower(name)
	for word := range strings.SplitSeq(credentialWords, "|") {
		if strings.Contains(name, word) {
			return true
		}
	}
	return strings.HasSuffix(name, "pin")
}

// Credentials lists what may be secret in a tree of values: all that is below a telling name or in the manifest
// of a Secret, and from any other text its addresses and the credentials inside it.
func Credentials(values any) []string {
	var found []string
	switch values := values.(type) {
	case string:
		if found = innerCredentials(values); isPrivateAddress(values) {
			found = append(found, values)
		}
	case []any:
		for _, item := range values {
			found = append(found, Credentials(item)...)
		}
	case map[string]any:
		if object := manifest.New(values); IsSecret(object) {
			for _, e := range entriesOf(object) {
				found = append(found, e.value)
			}
		}
		for key, item := range values {
			if SuggestsCredential(nameOf(values, key)) {
				found = append(found, Scalars(item)...)
			} else {
				found = append(found, Credentials(item)...)
			}
		}
	}
	return found
}

// nameOf returns what a field is called. The value of an environment variable goes by the variable's name.
func nameOf(fields map[string]any, key string) string {
	if name, ok := fields["name"].(string); ok && key == "value" {
		return name
	}
	return key
}

// isPrivateAddress reports whether text is a URL or a data source name. Any part of one may be a token, as
// the path of a webhook is.
func isPrivateAddress(text string) bool {
	user, _, hasUser := strings.Cut(text, "@")
	return !strings.ContainsAny(text, " \n") && (strings.Contains(text, "://") || hasUser && strings.Contains(user, ":") && !hasDigest(text))
}

var innerCredential = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:` + credentialWords + `)(?:word|phrase)?["']?[ \t]*[:=][ \t]*` +
		`(?:"([^"]+)"|'([^']+)'|([^\s"',;&{\[]+))|://[^\s:/@]*:([^\s@]+)@`)
})

// innerCredentials finds the credentials inside a configuration file or a URL, which may recur without the rest of it.
func innerCredentials(text string) []string {
	var found []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.ContainsAny(line, ":=") && (strings.Contains(line, "://") || SuggestsCredential(line)) {
			for _, match := range innerCredential().FindAllStringSubmatch(line, -1) {
				found = append(found, strings.Join(match[1:], ""))
			}
		}
	}
	return slices.Concat(found, passphrases(text))
}

// passphrases finds the credentials of several words in a YAML file. They need no quotes, and may be folded
// over lines, so only a parser can tell where they end.
func passphrases(text string) []string {
	const longestParsed = 64 << 10
	if len(text) > longestParsed || !strings.Contains(text, ": ") || !SuggestsCredential(text) {
		return nil
	}
	var found []string
	var visit func(key string, value any)
	visit = func(key string, value any) {
		switch value := value.(type) {
		case string:
			if SuggestsCredential(key) && strings.Contains(value, " ") {
				found = append(found, strings.TrimSpace(value))
			}
		case []any:
			for _, item := range value {
				visit(key, item)
			}
		case map[string]any:
			for key, item := range value {
				visit(nameOf(value, key), item)
			}
		}
	}
	content, _ := yamlvalue.Map([]byte(text), yamlvalue.Integers) // Most files are no YAML.
	visit("", content)
	return found
}
