package values

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/base/yamlvalue"
	"github.com/topoform/topoform/render/internal/helm"
)

// parseUserFile parses one of the user's values files. Under Helm 3's rules it refuses a second YAML document, which
// Helm 3 would silently drop.
func parseUserFile(name string, data []byte, version helm.Version) (map[string]any, error) {
	if version != helm.V4 {
		only, err := yamlvalue.OnlyDocument(data)
		if err != nil {
			return nil, text.Locate(name, data, err)
		}
		data = only
	}
	return parseFile(name, data, version)
}

// parseFile reads the first document under Helm 3's rules, and merges all of them under Helm 4's.
func parseFile(name string, data []byte, version helm.Version) (values map[string]any, err error) {
	if version == helm.V4 {
		values, err = mergeDocuments(data)
	} else {
		values, err = yamlvalue.Map(data, yamlvalue.Floats)
	}
	if err != nil {
		return nil, text.Locate(name, data, err)
	}
	return values, nil
}

// hasLaterDocument reports whether a file has content after its first YAML document, which Helm 3 would drop.
func hasLaterDocument(data []byte) bool {
	only, err := yamlvalue.OnlyDocument(data)
	return err != nil || !bytes.Equal(only, data)
}

func mergeDocuments(data []byte) (map[string]any, error) {
	merged := map[string]any{}
	lines := 0
	// YAMLReader loses a last line that has no newline and exactly fills its buffer.
	if !bytes.HasSuffix(data, []byte("\n")) {
		data = append(bytes.Clone(data), '\n')
	}
	for stream := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))); ; {
		document, err := stream.Read()
		if errors.Is(err, io.EOF) {
			return merged, nil
		} else if err != nil {
			return nil, errors.New("a line that starts with --- has more on it than a comment")
		}
		// Blank lines replace the earlier documents, so that an error has the right line number.
		values, err := yamlvalue.Map(append(bytes.Repeat([]byte("\n"), lines), document...), yamlvalue.Floats)
		if err != nil {
			return nil, err
		}
		Overlay(merged, values)
		lines += bytes.Count(document, []byte("\n")) + 1
	}
}
