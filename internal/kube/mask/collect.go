package mask

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/manifest"
)

// minDistinctiveLength is the length from which a string is unlikely to appear inside other text by chance.
const minDistinctiveLength = 6

// collector builds the patterns to search for. Secrets also hold user names, ports and whole configuration files, so
// masking every part of them everywhere would make the output unreadable.
type collector struct {
	// public holds the text that is printed anyway: the names of objects and the keys of Secrets.
	public     string
	patterns   []pattern
	added      map[pattern]bool
	hasSecrets bool
	// exactValues holds the extra values. They are masked when they fill a whole field, even if they are too short to
	// search for in text.
	exactValues map[string]bool
}

func collectPatterns(objects []*manifest.Object, extra []string) *collector {
	var (
		public  strings.Builder
		secrets []*manifest.Object
	)
	for _, o := range objects {
		if o != nil {
			fmt.Fprintln(&public, o.GetKind(), o.GetNamespace(), o.GetName())
		}
		if IsSecret(o) {
			secrets = append(secrets, o, lastApplied(o))
		}
	}
	var (
		entries   []entry
		fragments []string
	)
	for _, secret := range secrets {
		entries = append(entries, entriesOf(secret)...)
		fragments = append(fragments, valueFragmentKeys(secret)...)
	}
	for _, e := range entries {
		if !slices.Contains(fragments, e.key) {
			fmt.Fprintln(&public, e.key)
		}
	}
	c := &collector{public: public.String(), added: map[pattern]bool{}, exactValues: map[string]bool{}}
	for _, e := range entries {
		c.addValue(e.value, SuggestsCredential(e.key))
	}
	for _, name := range fragments {
		added := c.add(name, false)
		c.hasSecrets = c.hasSecrets || added
	}
	for _, value := range extra {
		c.addValue(value, len(value) >= minDistinctiveLength)
		c.exactValues[value] = value != "" && !isKeyword(value)
	}
	return c
}

// lastApplied returns the copy of a Secret that kubectl keeps in an annotation, with its older values.
func lastApplied(secret *manifest.Object) *manifest.Object {
	var content map[string]any
	_ = json.Unmarshal([]byte(secret.Annotation(corev1.LastAppliedConfigAnnotation)), &content) // Most Secrets have no such annotation.
	return manifest.New(content)
}

type entry struct{ key, value string }

// entriesOf returns a Secret's keys and values. It also handles a malformed Secret, because the apiserver's error will
// quote that.
func entriesOf(secret *manifest.Object) []entry {
	var entries []entry
	for _, path := range DataPaths(secret) {
		field := path[len(path)-1]
		values, ok := secret.Field(path...).(map[string]any)
		if !ok {
			values = map[string]any{field: secret.Field(path...)}
		}
		for key, value := range values {
			for _, text := range Scalars(value) {
				entries = append(entries, entry{key, text})
				if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" {
					entries = append(entries, entry{key, string(decoded)})
				}
			}
		}
	}
	return entries
}

// Scalars lists the leaves of decoded JSON, in each form that they may be printed in.
func Scalars(value any) []string {
	var texts []string
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, item := range value {
			texts = append(texts, Scalars(item)...)
		}
	case []any:
		for _, item := range value {
			texts = append(texts, Scalars(item)...)
		}
	case int64:
		texts = []string{fmt.Sprint(value), fmt.Sprint(float64(value))}
	case float64:
		texts = []string{fmt.Sprint(value), strconv.FormatFloat(value, 'f', -1, 64)}
	default:
		texts = []string{fmt.Sprint(value)}
	}
	return texts
}

// addValue adds the patterns for one value, for its lines and for the credentials inside it. credential is set if the
// value is likely a password or a token, as opposed to a user name or a setting.
func (c *collector) addValue(value string, credential bool) {
	trimmed := strings.TrimSpace(value)
	if trimmed == "" {
		return
	}
	c.hasSecrets = true
	c.patterns = append(c.patterns, checksumPatterns(value)...)
	// A long file is matched line by line, so the escaped forms of the whole file are not needed.
	const long = 4096
	if multiline := strings.Contains(trimmed, "\n"); multiline && len(trimmed) > long {
		c.patterns = slices.Concat(c.patterns, []pattern{{trimmed, anywhere}}, base64Patterns(trimmed), numericPatterns(trimmed))
	} else {
		added := c.add(trimmed, credential)
		if added {
			c.patterns = append(c.patterns, numericPatterns(trimmed)...)
		}
	}
	for line := range strings.Lines(trimmed) {
		line = strings.TrimSpace(line)
		if line != trimmed && !isBoilerplateLine(line) {
			c.add(line, false)
		}
	}
	for _, inner := range innerCredentials(trimmed) {
		c.add(inner, false)
	}
	if credential {
		for _, piece := range yamlFragments(trimmed) {
			c.add(piece, false)
		}
	}
}

// isBoilerplateLine reports whether a line could appear in any file of its format, such as a PEM header or an opening
// brace.
func isBoilerplateLine(line string) bool {
	return len(line) < minDistinctiveLength || strings.HasPrefix(line, "-----") ||
		strings.ContainsAny(line[len(line)-1:], ":{[") && len(line) < 40
}

// add adds the patterns for text in all its encodings. Text that could appear by chance is matched only as a whole
// word, or not at all. It reports whether text will be matched.
func (c *collector) add(text string, credential bool) bool {
	const longestName = 253
	public := len(text) <= longestName && !strings.ContainsAny(text, " =") && strings.Contains(c.public, text)
	where := anywhere
	switch {
	case isKeyword(text), !credential && (public || isTooShort(text)):
		return false
	case public, len(text) < minDistinctiveLength, !credential && isPlainWord(text):
		where = wholeWord
	}
	if added := (pattern{text, where}); !c.added[added] {
		c.added[added] = true
		c.patterns = append(append(c.patterns, escapedPatterns(text, where)...), base64Patterns(text)...)
	}
	return true
}

// isKeyword reports whether text is a value such as true or null, which is never worth masking.
func isKeyword(text string) bool {
	return len(text) < minDistinctiveLength && slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "null", "none", "{}", "[]", `""`, Hidden}, strings.ToLower(text))
}

// isTooShort reports whether text is so short that most matches would be coincidences.
func isTooShort(text string) bool {
	return len(text) < 4
}

func isPlainWord(text string) bool {
	return len(text) < 12 && !strings.ContainsFunc(text, func(r rune) bool { return r < 'a' || r > 'z' })
}
