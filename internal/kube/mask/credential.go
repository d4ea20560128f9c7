package mask

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/topoform/topoform/internal/base/yamlvalue"
	"github.com/topoform/topoform/manifest"
)

// credentialWords lists the words that mark a name as that of a credential. The whole program uses this list.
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

// Credentials lists the possible secrets in a chart's values: everything below a key that suggests a credential, the
// data of embedded Secret manifests, URLs and data source names, and credentials inside other strings.
func Credentials(values any) []string {
	var found []string
	switch values := values.(type) {
	case string:
		found = innerCredentials(values)
		if isPrivateAddress(values) {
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

// nameOf returns the name by which a field is judged. For the value of an environment variable, that is the variable's
// name.
func nameOf(fields map[string]any, key string) string {
	if name, ok := fields["name"].(string); ok && key == "value" {
		return name
	}
	return key
}

// isPrivateAddress reports whether text is a URL or a data source name. Any part of those may be a token, such as the
// path of a webhook URL.
func isPrivateAddress(text string) bool {
	user, _, hasUser := strings.Cut(text, "@")
	return !strings.ContainsAny(text, " \n") && (strings.Contains(text, "://") || hasUser && strings.Contains(user, ":") && !hasDigest(text))
}

var innerCredential = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:` + credentialWords + `)(?:word|phrase)?["']?[ \t]*[:=][ \t]*` +
		`(?:"([^"]+)"|'([^']+)'|([^\s"',;&{\[]+))|://[^\s:/@]*:([^\s@]+)@`)
})

// innerCredentials finds the credentials inside a configuration file or a URL, because they may also appear on their
// own.
func innerCredentials(text string) []string {
	var found []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.ContainsAny(line, ":=") && (strings.Contains(line, "://") || SuggestsCredential(line)) {
			for _, match := range innerCredential().FindAllStringSubmatch(line, -1) {
				found = append(found, strings.Join(match[1:], ""))
			}
		}
	}
	return slices.Concat(found, passphrases(text))
}

// passphrases finds credentials with spaces in a YAML file. They may be unquoted and folded over several lines, so only
// a parser can tell where they end.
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
	content, _ := yamlvalue.Map([]byte(text), yamlvalue.Integers) // Most values are not YAML.
	visit("", content)
	return found
}
