package sops

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// printWith replaces each encrypted leaf with the text at the same index, and prints the file.
func (f *file) printWith(texts []string) (Plain, error) {
	plain := Plain{Opaque: f.format == formatBinary}
	for i, l := range f.leaves {
		if l.encrypted == nil {
			continue
		}
		node, err := newScalar(l.encrypted.valueType, texts[i])
		if err != nil {
			return Plain{}, fmt.Errorf("line %d: the value of %s is not of its type, %s", l.node.Line, strings.Join(l.path, "."), l.encrypted.valueType)
		}
		*l.node = node
		if l.encrypted.valueType != typeBool {
			plain.Secrets = append(plain.Secrets, texts[i])
		}
	}
	var err error
	switch f.format {
	case formatBinary:
		plain.Text = []byte(f.leaves[0].node.Value)
	case formatJSON:
		plain.Text, err = printJSON(f.documents[0])
	default:
		plain.Text, err = printYAML(f.documents)
	}
	return plain, err
}

// newScalar returns the YAML node for a decrypted value. It checks the text against the type, because the MAC does not
// cover the type.
func newScalar(valueType, text string) (node yaml.Node, err error) {
	node = yaml.Node{Kind: yaml.ScalarNode, Value: text}
	switch valueType {
	case typeInt, typeFloat:
		_, err = strconv.ParseFloat(text, 64)
	case typeTime:
		_, err = time.Parse(time.RFC3339, text)
	case typeBool:
		var truth bool
		truth, err = strconv.ParseBool(text)
		node.Value = strconv.FormatBool(truth)
	default:
		// Quotes make every YAML parser read "yes" and "0777" as strings. The encoder tags invalid UTF-8 as binary.
		if utf8.ValidString(text) {
			node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle
		}
	}
	return node, err
}

func printYAML(documents []*yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return text.Bytes(), err
}

func printJSON(document *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	if json.Indent(&text, appendJSON(nil, document), "", "\t") != nil {
		return nil, errors.New("it starts as JSON, but is not")
	}
	return append(text.Bytes(), '\n'), nil
}

// appendJSON keeps the order of keys, which a map would lose.
func appendJSON(text []byte, node *yaml.Node) []byte {
	switch node.Kind {
	case yaml.MappingNode:
		text = append(text, '{')
		for pair := range slices.Chunk(node.Content, 2) {
			text = append(appendJSON(append(appendJSON(text, pair[0]), ':'), pair[1]), ',')
		}
		return append(bytes.TrimSuffix(text, []byte(",")), '}')
	case yaml.SequenceNode:
		text = append(text, '[')
		for _, item := range node.Content {
			text = append(appendJSON(text, item), ',')
		}
		return append(bytes.TrimSuffix(text, []byte(",")), ']')
	}
	if node.Style == 0 {
		return append(text, node.Value...)
	}
	quoted, _ := json.Marshal(node.Value) // A string always marshals.
	return append(text, quoted...)
}
