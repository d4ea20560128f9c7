package sops

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// numberPlaceholder stands for any number. It does as a count, a port and a divisor.
const numberPlaceholder = 1

var placeholderForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`redacted[0-9a-f]{8}`) })

// Placeholder returns text to stand for the secret that name identifies. It has 16 characters, and passes for a
// DNS label, for base64, and for a string in YAML without quotes.
func Placeholder(name string) string {
	return fmt.Sprintf("redacted%08x", crc32.ChecksumIEEE([]byte(name)))
}

// HasPlaceholder reports whether text has a [Placeholder] in it, so that its real form is not known.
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
		if l.sealed != nil {
			path := strings.Join(l.path, ".")
			seen[path]++
			texts[i] = l.sealed.placeholder(fmt.Sprint(path, " ", seen[path]))
		}
	}
	plain, err := f.fill(texts)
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
		if sealed, isSealed := parseCiphertext(value); isSealed {
			value = sealed.placeholder(name)
			plain.Secrets = append(plain.Secrets, value)
		}
		plain.Text = fmt.Appendf(plain.Text, "%s=%s\n", name, value)
	}
	return plain
}

// placeholder goes by the type and the length of a value, which SOPS does not hide.
func (c *ciphertext) placeholder(name string) string {
	switch c.valueType {
	case typeInt, typeFloat:
		return fmt.Sprint(numberPlaceholder)
	case typeBool:
		return fmt.Sprint(len(c.data) == len("True"))
	case typeTime:
		return "2025-01-01T00:00:00Z"
	}
	// Charts insist on the length of some keys.
	text := Placeholder(name)
	return text + strings.Repeat("x", max(len(c.data)-len(text), 0))
}
