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

// distinctive is the length from which text is unlikely to turn up inside other text by chance.
const distinctive = 6

// collector decides what to look for. Secrets also hold user names, ports and whole configuration
// files, so hiding every piece of them everywhere would leave nothing to read.
type collector struct {
	// public is the text that is printed in any case: the names of objects and of Secrets' keys.
	public  string
	needles []needle
	added   map[needle]bool
	found   bool
	// whole holds the extra values. Even one that is too short to look for in text is hidden where it fills a field.
	whole map[string]bool
}

func collect(objects []*manifest.Object, extra []string) *collector {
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
		entries []entry
		strays  []string
	)
	for _, secret := range secrets {
		entries, strays = append(entries, entriesOf(secret)...), append(strays, strayNames(secret)...)
	}
	for _, e := range entries {
		if !slices.Contains(strays, e.key) {
			fmt.Fprintln(&public, e.key)
		}
	}
	c := &collector{public: public.String(), added: map[needle]bool{}, whole: map[string]bool{}}
	for _, e := range entries {
		c.addValue(e.value, SuggestsCredential(e.key))
	}
	for _, name := range strays {
		c.found = c.add(name, false) || c.found
	}
	for _, value := range extra {
		c.addValue(value, len(value) >= distinctive)
		c.whole[value] = value != "" && !isSwitch(value)
	}
	return c
}

// lastApplied returns the copy of a Secret that kubectl keeps in an annotation, with its older values.
func lastApplied(secret *manifest.Object) *manifest.Object {
	var content map[string]any
	_ = json.Unmarshal([]byte(secret.Annotation(corev1.LastAppliedConfigAnnotation)), &content) // most have none
	return manifest.New(content)
}

type entry struct{ key, value string }

// entriesOf also reads a malformed Secret, as that is the one that the apiserver's error will quote.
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

func (c *collector) addValue(value string, credential bool) {
	trimmed := strings.TrimSpace(value)
	if trimmed == "" {
		return
	}
	c.found = true
	c.needles = append(c.needles, checksums(value)...)
	// A long file is found by its lines, and need not be escaped whole as well.
	const long = 4096
	if multiline := strings.Contains(trimmed, "\n"); multiline && len(trimmed) > long {
		c.needles = slices.Concat(c.needles, []needle{{trimmed, anywhere}}, inBase64Forms(trimmed), asNumbers(trimmed))
	} else if c.add(trimmed, credential) {
		c.needles = append(c.needles, asNumbers(trimmed)...)
	}
	for line := range strings.Lines(trimmed) {
		if line = strings.TrimSpace(line); line != trimmed && !isStructure(line) {
			c.add(line, false)
		}
	}
	for _, inner := range innerCredentials(trimmed) {
		c.add(inner, false)
	}
	if credential {
		for _, piece := range pieces(trimmed) {
			c.add(piece, false)
		}
	}
}

// isStructure reports whether a line of a file is one that any file of its format might have.
func isStructure(line string) bool {
	return len(line) < distinctive || strings.HasPrefix(line, "-----") ||
		strings.ContainsAny(line[len(line)-1:], ":{[") && len(line) < 40
}

// add looks for text as widely as it can without hiding what is no secret, and reports whether at all.
func (c *collector) add(text string, credential bool) bool {
	const longestName = 253
	public := len(text) <= longestName && !strings.ContainsAny(text, " =") && strings.Contains(c.public, text)
	where := anywhere
	switch {
	case isSwitch(text), !credential && (public || isSmall(text)):
		return false
	case public, len(text) < distinctive, !credential && isPlainWord(text):
		where = wholeWord
	}
	if added := (needle{text, where}); !c.added[added] {
		c.added[added] = true
		c.needles = append(append(c.needles, escaped(text, where)...), inBase64Forms(text)...)
	}
	return true
}

func isSwitch(text string) bool {
	return len(text) < distinctive && slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "null", "none", "{}", "[]", `""`, Hidden}, strings.ToLower(text))
}

// isSmall reports whether text is too short to tell from chance.
func isSmall(text string) bool {
	return len(text) < 4
}

func isPlainWord(text string) bool {
	return len(text) < 12 && !strings.ContainsFunc(text, func(r rune) bool { return r < 'a' || r > 'z' })
}
