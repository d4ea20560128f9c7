package engine

import (
	"encoding/json"
	"strings"
	"text/template"

	"github.com/BurntSushi/toml"
	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/base/yamlvalue"
	"github.com/topoform/topoform/render/internal/tree"
)

// encodingFunctions are functions that Helm adds to Sprig's. As in Helm, none of them fails: a decoder returns its
// error as data, toToml returns it as text, and the other encoders return "".
func encodingFunctions() template.FuncMap {
	return template.FuncMap{
		"toYamlPretty":  toYAMLPretty,
		"toJson":        toJSON,
		"toToml":        toTOML,
		"fromJson":      mapDecoder(json.Unmarshal),
		"fromToml":      mapDecoder(toml.Unmarshal),
		"fromYamlArray": listDecoder(unmarshalYAML),
		"fromJsonArray": listDecoder(json.Unmarshal),
	}
}

func unmarshalYAML(data []byte, into any) error { return yaml.Unmarshal(data, into) }

func mapDecoder(unmarshal func([]byte, any) error) func(string) map[string]any {
	return func(text string) map[string]any {
		content := map[string]any{}
		if err := unmarshal([]byte(text), &content); err != nil {
			content["Error"] = err.Error()
		}
		return content
	}
}

func listDecoder(unmarshal func([]byte, any) error) func(string) []any {
	return func(text string) []any {
		content := []any{}
		if err := unmarshal([]byte(text), &content); err != nil {
			return []any{err.Error()}
		}
		return content
	}
}

func encodeYAML(value any) (string, error) {
	data, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(data), "\n"), err
}

func (r *run) toYAML(value any) (string, error) {
	if err := r.inspect(value); err != nil {
		return "", err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", nil //nolint:nilerr // As in Helm.
	}
	convert := func() string {
		converted, _ := yaml.JSONToYAML(encoded)
		return strings.TrimSuffix(string(converted), "\n")
	}
	if len(encoded) > maxMemoizedYAML {
		text := convert()
		return text, r.countReceived(len(text))
	}
	text := r.parser.encodedYAML.get(string(encoded), len(encoded), convert)
	return text, r.countReceived(len(text))
}

// maxMemoizedYAML is the size above which a text is unlikely to be converted again.
const maxMemoizedYAML = 4 << 10

func (r *run) fromYAML(text string) map[string]any {
	if len(text) > maxMemoizedYAML {
		return decodeYAMLMap(text)
	}
	return tree.Copy(r.parser.decodedYAML.get(text, len(text), func() map[string]any { return decodeYAMLMap(text) }))
}

func decodeYAMLMap(text string) map[string]any {
	if content, err := yamlvalue.Map([]byte(text), yamlvalue.Floats); err == nil && content != nil {
		return content
	}
	// Charts print the error, so it has to be the library's own.
	return mapDecoder(unmarshalYAML)(text)
}

func toYAMLPretty(value any) string {
	var text strings.Builder
	encoder := yamlv3.NewEncoder(&text)
	encoder.SetIndent(2)
	if encoder.Encode(value) != nil {
		return ""
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func toJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func encodeTOML(value any) (string, error) {
	data, err := toml.Marshal(value)
	return string(data), err
}

func toTOML(value any) string {
	text, err := encodeTOML(value)
	if err != nil {
		return err.Error()
	}
	return text
}
