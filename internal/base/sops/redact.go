package sops

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// numberPlaceholder replaces any encrypted number. It is valid as a count, a port and a divisor.
const numberPlaceholder = 1

var placeholderForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`redacted[0-9a-f]{8}`) })

// Placeholder returns a stable stand-in for the secret that name identifies. It has 16 characters, and is valid as a
// DNS label, as base64 and as an unquoted YAML string.
func Placeholder(name string) string {
	return fmt.Sprintf("redacted%08x", crc32.ChecksumIEEE([]byte(name)))
}

// HasPlaceholder reports whether text contains a [Placeholder], which means that its real value is unknown.
func HasPlaceholder(text string) bool { return placeholderForm().MatchString(text) }

// IsPlaceholder reports whether a decoded value may have come from [Redact].
func IsPlaceholder(value any) bool {
	text, _ := value.(string)
	return value == float64(numberPlaceholder) || HasPlaceholder(text)
}

func (f *file) redact() (Plain, error) {
	if f.format == formatDotenv {
		return f.redactDotenv(), nil
	}
	if f.documents == nil {
		whole := Placeholder(string(f.format))
		return Plain{Text: []byte(whole), Secrets: []string{whole}, Opaque: true}, nil
	}
	texts, seen := make([]string, len(f.leaves)), map[string]int{}
	for i, l := range f.leaves {
		if l.encrypted != nil {
			path := strings.Join(l.path, ".")
			seen[path]++
			texts[i] = l.encrypted.placeholder(fmt.Sprint(path, " ", seen[path]))
		}
	}
	plain, err := f.printWith(texts)
	plain.Secrets = slices.DeleteFunc(plain.Secrets, func(text string) bool { return !HasPlaceholder(text) })
	return plain, err
}

// redactDotenv keeps the names, which a kustomization's generators turn into keys.
func (f *file) redactDotenv() Plain {
	plain := Plain{Opaque: true}
	for line := range strings.Lines(string(f.source)) {
		name, value, isAssignment := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		if !isAssignment || strings.HasPrefix(name, "#") || strings.HasPrefix(name, metadataKey+"_") {
			continue
		}
		if encrypted, isEncrypted := parseCiphertext(value); isEncrypted {
			value = encrypted.placeholder(name)
			plain.Secrets = append(plain.Secrets, value)
		}
		plain.Text = fmt.Appendf(plain.Text, "%s=%s\n", name, value)
	}
	return plain
}

// placeholder returns a stand-in with the value's type and at least its length. SOPS hides neither of them.
func (c *ciphertext) placeholder(name string) string {
	switch c.valueType {
	case typeInt, typeFloat:
		return fmt.Sprint(numberPlaceholder)
	case typeBool:
		return fmt.Sprint(len(c.data) == len("True"))
	case typeTime:
		return "2025-01-01T00:00:00Z"
	}
	// Some charts validate the length of a key.
	text := Placeholder(name)
	return text + strings.Repeat("x", max(len(c.data)-len(text), 0))
}
