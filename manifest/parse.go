package manifest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/workqueue"

	"github.com/topoform/topoform/internal/yamlvalue"
)

// Parse reads a stream of YAML or JSON documents. It skips empty ones and unwraps lists.
func Parse(source string, data []byte) ([]*Object, error) {
	// YAML takes a lone CR for a line break, but the library that finds the documents does not.
	if bytes.IndexByte(data, '\r') >= 0 {
		data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	}
	var documents [][]byte
	for stream := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))); ; {
		document, err := stream.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		documents = append(documents, document)
	}

	objects, errs := make([][]*Object, len(documents)), make([]error, len(documents))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(documents), func(i int) {
		content, err := yamlvalue.Map(documents[i], yamlvalue.Integers)
		if err != nil {
			errs[i] = fmt.Errorf("%s: %w", source, err)
			return
		}
		objects[i], errs[i] = Unwrap(source, content)
	})
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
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
		objects = append(objects, unwrapped...)
	}
	return objects, nil
}
