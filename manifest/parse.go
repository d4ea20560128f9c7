package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// Parse reads a stream of YAML or JSON documents. It skips empty ones and unwraps lists.
func Parse(source string, data []byte) ([]*Object, error) {
	var objects []*Object
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		var content map[string]any
		if err == nil {
			err = yaml.Unmarshal(document, &content)
		}
		if err == nil && len(content) > 0 {
			objects, err = appendObjects(objects, source, content)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
	}
}

func appendObjects(objects []*Object, source string, content map[string]any) ([]*Object, error) {
	object := New(content)
	object.Source = source
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		return nil, errors.New("a document has no apiVersion or no kind")
	}
	if _, hasItems := content["items"]; !hasItems || !strings.HasSuffix(object.GetKind(), "List") {
		return append(objects, object), nil
	}
	items, _ := content["items"].([]any)
	for _, item := range items {
		content, _ := item.(map[string]any)
		var err error
		if objects, err = appendObjects(objects, source, content); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
