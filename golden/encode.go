package golden

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/topoform/topoform/manifest"
)

// encode prints objects in an order and a layout that don't depend on how the templates are written.
func encode(objects []*manifest.Object) ([]byte, error) {
	var text bytes.Buffer
	for _, o := range slices.SortedStableFunc(slices.Values(objects), func(a, b *manifest.Object) int { return a.ID().Compare(b.ID()) }) {
		text.WriteString("---\n")
		rest := maps.Clone(o.Object)
		head := map[string]any{"apiVersion": rest["apiVersion"], "kind": rest["kind"], "metadata": rest["metadata"]}
		maps.DeleteFunc(rest, func(key string, _ any) bool { _, inHead := head[key]; return inHead })
		for _, part := range []map[string]any{head, rest} {
			if len(part) == 0 {
				continue
			}
			encoder := yaml.NewEncoder(&text)
			encoder.SetIndent(2)
			if err := encoder.Encode(part); err != nil {
				return nil, fmt.Errorf("%s: %w", o.ID(), err)
			}
		}
	}
	return text.Bytes(), nil
}
