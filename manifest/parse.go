package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/base/yamlvalue"
)

// Parse reads a stream of YAML or JSON documents. It skips empty ones and unwraps lists.
func Parse(source string, data []byte) ([]*Object, error) {
	// YAML treats a lone CR as a line break, but the library that splits the documents does not.
	if bytes.IndexByte(data, '\r') >= 0 {
		data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	}
	var documents [][]byte
	for stream := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))); ; {
		text, err := stream.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			// The reader's only possible error quotes the line, which may be part of a secret.
			return nil, fmt.Errorf("%s: a line that starts with --- has more on it than a comment", source)
		}
		documents = append(documents, text)
	}

	objects, err := parallel.Map(documents, func(text []byte) ([]*Object, error) {
		content, err := yamlvalue.Map(text, yamlvalue.Integers)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		return Unwrap(source, content)
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(objects...), nil
}

// Unwrap returns the objects of one decoded document: none if it is empty, and its items if it is a list.
func Unwrap(source string, content map[string]any) ([]*Object, error) {
	if len(content) == 0 {
		return nil, nil
	}
	object := New(content)
	object.Source = source
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		return nil, fmt.Errorf("%s: a document has no apiVersion or no kind", source)
	}
	if _, hasItems := content["items"]; !hasItems || !strings.HasSuffix(object.GetKind(), "List") {
		return []*Object{object}, nil
	}
	var objects []*Object
	items, _ := content["items"].([]any)
	for _, item := range items {
		content, isMap := item.(map[string]any)
		if !isMap {
			return nil, fmt.Errorf("%s: an item of a %s is not an object", source, object.GetKind())
		}
		unwrapped, err := Unwrap(source, content)
		if err != nil {
			return nil, err
		}
		for _, item := range unwrapped {
			if object.IsHook() {
				item = item.withHookAnnotationsOf(object)
			}
			objects = append(objects, item)
		}
	}
	return objects, nil
}
