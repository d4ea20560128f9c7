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

// encoder prints the golden files of one release. The objects of crds/ are large and the same in every case, and are
// printed once.
type encoder struct {
	crds parallel.Once[*manifest.Object, []byte]
}

// encode prints objects in an order and a layout that don't depend on how the templates are written. Those of crds/
// come last, where they are out of a reader's way.
func (e *encoder) encode(objects, crds []*manifest.Object) ([]byte, error) {
	documents, err := parallel.Map(byID(objects), encodeObject)
	if err != nil {
		return nil, err
	}
	definitions, err := parallel.Map(byID(crds), func(o *manifest.Object) ([]byte, error) {
		return e.crds.Do(o, func() ([]byte, error) { return encodeObject(o) })
	})
	return bytes.Join(append(documents, definitions...), nil), err
}

func byID(objects []*manifest.Object) []*manifest.Object {
	return slices.SortedStableFunc(slices.Values(objects), func(a, b *manifest.Object) int { return a.ID().Compare(b.ID()) })
}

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
		if err := printer.Encode(safely(part)); err != nil {
			return nil, fmt.Errorf("%s: %w", o.ID(), err)
		}
	}
	return text.Bytes(), nil
}

// safely has the strings quoted that the encoder would otherwise write in a form that reads back differently.
func safely(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[any]any, len(value))
		for key, item := range value {
			fields[safely(key)] = safely(item)
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = safely(item)
		}
		return items
	case string:
		if value == "<<" || strings.ContainsAny(value, "\u0085\u2028\u2029") || strings.Contains(value, "\n") && strings.ContainsAny(value[:1], " \t\n") {
			return quoted(value)
		}
	}
	return value
}

type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}
