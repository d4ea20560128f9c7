package golden

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

// encoder prints the golden files of one release. Most objects appear in every file, and are printed only once.
type encoder struct {
	documents parallel.Recent[*manifest.Object, []byte]
}

// encode prints objects in an order and a layout that do not depend on how the templates are written. The objects of
// crds/ come last, because they are long and few readers care about them.
func (e *encoder) encode(objects, crds []*manifest.Object) ([]byte, error) {
	defer e.documents.Trim()
	documents, err := parallel.Map(slices.Concat(sortedByID(objects), sortedByID(crds)), func(o *manifest.Object) ([]byte, error) {
		return e.documents.Do(o, func() ([]byte, error) { return encodeObject(o) })
	})
	return bytes.Join(documents, nil), err
}

func sortedByID(objects []*manifest.Object) []*manifest.Object {
	return slices.SortedStableFunc(slices.Values(objects), func(a, b *manifest.Object) int { return a.ID().Compare(b.ID()) })
}

// encodeObject prints apiVersion, kind and metadata first, and then the other fields in alphabetical order.
func encodeObject(o *manifest.Object) ([]byte, error) {
	text := bytes.NewBufferString("---\n")
	head, rest := map[string]any{}, map[string]any{}
	for key, value := range o.Object {
		if key == "apiVersion" || key == "kind" || key == "metadata" {
			head[key] = value
		} else {
			rest[key] = value
		}
	}
	for _, part := range []map[string]any{head, rest} {
		if len(part) == 0 {
			continue
		}
		printer := yaml.NewEncoder(text)
		printer.SetIndent(2)
		if err := printer.Encode(quoteFragileStrings(part)); err != nil {
			return nil, fmt.Errorf("%s: %w", o.ID(), err)
		}
	}
	return text.Bytes(), nil
}

// quoteFragileStrings returns a copy of value in which the fragile strings are marked to be printed in quotes.
func quoteFragileStrings(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[any]any, len(value))
		for key, item := range value {
			fields[quoteFragileStrings(key)] = quoteFragileStrings(item)
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = quoteFragileStrings(item)
		}
		return items
	case string:
		if isFragile(value) {
			return quoted(value)
		}
	}
	return value
}

// isFragile reports whether the YAML library would print a string in a form that reads back as something else.
func isFragile(s string) bool {
	isMergeKey := s == "<<"
	hasUnicodeLineBreak := strings.ContainsAny(s, "\u0085\u2028\u2029")
	isIndentedBlock := strings.Contains(s, "\n") && strings.ContainsAny(s[:1], " \t\n")
	return isMergeKey || hasUnicodeLineBreak || isIndentedBlock
}

type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}
