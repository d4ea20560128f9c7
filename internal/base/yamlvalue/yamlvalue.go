// Package yamlvalue decodes YAML into the same maps, lists and scalars as sigs.k8s.io/yaml. That library converts to
// JSON text and parses it again. Skipping that step halves the time for ordinary documents.
package yamlvalue

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strings"
	"unicode/utf8"

	goyaml "go.yaml.in/yaml/v2"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Numbers says how numbers are decoded.
type Numbers bool

const (
	// Floats makes every number a float64, as in a chart's values.
	Floats Numbers = false
	// Integers makes whole numbers int64, as in a Kubernetes object.
	Integers Numbers = true
)

// Map decodes the first document of data, which must be a map or empty. Its errors never quote data.
func Map(data []byte, numbers Numbers) (map[string]any, error) {
	var raw any
	if err := goyaml.Unmarshal(data, &raw); err != nil {
		return nil, withoutContent(err)
	}
	value, ordinary := numbers.convert(raw)
	if !ordinary {
		var err error
		value, err = numbers.decodeViaJSON(data)
		if err != nil {
			return nil, withoutContent(err)
		}
	}
	content, isMap := value.(map[string]any)
	if !isMap && value != nil {
		return nil, errors.New("the document must be a map, as in key: value")
	}
	return content, nil
}

// OnlyDocument returns YAML that starts with the single non-empty document of data. It fails if there are several.
func OnlyDocument(data []byte) ([]byte, error) {
	if !bytes.Contains(data, []byte("\n---")) {
		return data, nil
	}
	var only any
	for stream, first := goyaml.NewDecoder(bytes.NewReader(data)), true; ; first = false {
		var document any
		err := stream.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return nil, withoutContent(err)
		case document == nil:
		case only != nil:
			return nil, errors.New("it holds more than one YAML document; merge them, or give each a file of its own")
		case first:
			only = document
		default:
			only = document
			data, err = goyaml.Marshal(document)
			if err != nil {
				return nil, err
			}
		}
	}
}

func (n Numbers) decodeViaJSON(data []byte) (value any, err error) {
	data, err = yaml.YAMLToJSON(data)
	if err != nil {
		return nil, err
	}
	if n == Integers {
		err = utiljson.Unmarshal(data, &value)
	} else {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// convert turns the YAML library's value into what a round trip through JSON would give. It returns false for unusual
// values, such as keys that are not strings, which are left to decodeViaJSON.
func (n Numbers) convert(raw any) (value any, ordinary bool) {
	switch typed := raw.(type) {
	case nil, bool:
		return raw, true
	case string:
		return raw, utf8.ValidString(typed)
	case int:
		if n == Integers {
			return int64(typed), true
		}
		return float64(typed), true
	case float64:
		return raw, math.Abs(typed) < math.MaxFloat64 && (n == Floats || typed != math.Trunc(typed))
	case []any:
		for i, item := range typed {
			typed[i], ordinary = n.convert(item)
			if !ordinary {
				return nil, false
			}
		}
		return raw, true
	case map[any]any:
		converted := make(map[string]any, len(typed))
		for key, item := range typed {
			name, isText := key.(string)
			converted[name], ordinary = n.convert(item)
			if !ordinary || !isText || !utf8.ValidString(name) {
				return nil, false
			}
		}
		return converted, true
	}
	return nil, false
}

// withoutContent rewords the errors in which the libraries quote the document, since it may hold secrets.
func withoutContent(err error) error {
	for _, reworded := range [...]struct{ sign, message string }{
		{"anchor '", "a value starts with * but is no usable alias; put it in quotes"},
		{"map key", "a key is not text; put any {{ or [ that starts a value in quotes"},
		{"cannot decode", "a value does not fit its !!tag"},
	} {
		if strings.Contains(err.Error(), reworded.sign) {
			return errors.New(reworded.message)
		}
	}
	return err
}
