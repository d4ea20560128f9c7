package sops

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

const metadataKey = "sops"

// format is a file format, named as in sops --input-type.
type format string

const (
	formatYAML   format = "yaml"
	formatJSON   format = "json"
	formatBinary format = "binary"
	formatDotenv format = "dotenv"
	formatINI    format = "ini"
)

// file is a parsed SOPS file. For the flat formats, dotenv and INI, only source and format are set.
type file struct {
	source []byte
	format format
	// documents have their sops key and their comments removed.
	documents []*yaml.Node
	metadata  metadata
	// leaves are the documents' scalars, in order.
	leaves []leaf
}

type leaf struct {
	node *yaml.Node
	// path holds the map keys that lead to the value. List indexes are not part of it.
	path []string
	// encrypted is nil for a value that was left unencrypted.
	encrypted *ciphertext
}

var flatMetadata = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(sops_mac=|mac +\= )ENC\[AES256_GCM,`)
})

// flatFormat returns the format of an encrypted dotenv or INI file, and "" for any other file.
func flatFormat(data []byte) format {
	switch entry := flatMetadata().Find(data); {
	case entry == nil:
		return ""
	case bytes.HasPrefix(entry, []byte(metadataKey)):
		return formatDotenv
	default:
		return formatINI
	}
}

func parseFile(name string, data []byte) (*file, error) {
	if flat := flatFormat(data); flat != "" {
		return &file{source: data, format: flat}, nil
	}
	documents, err := parseDocuments(data)
	if err != nil {
		return nil, err
	}
	f := &file{source: data, format: formatYAML, documents: documents}
	for _, document := range documents {
		at := metadataIndex(document)
		if at < 0 {
			return nil, fmt.Errorf("line %d: this document has no sops key, unlike the rest of the file", document.Line)
		}
		if document.Content[at+1].Decode(&f.metadata) != nil {
			return nil, fmt.Errorf("line %d: the sops key is damaged", document.Content[at].Line)
		}
		document.Content = slices.Delete(document.Content, at, at+2)
		if err := f.collectLeaves(document, nil); err != nil {
			return nil, err
		}
	}
	if len(documents) == 1 && documents[0].Style == yaml.FlowStyle {
		f.format = formatJSON
		if f.isBinaryWrapper() && !strings.HasSuffix(name, ".json") {
			f.format = formatBinary
		}
	}
	return f, nil
}

// isBinaryWrapper reports whether the file is the JSON wrapper, {"data": ...}, in which SOPS stores files of unknown
// formats.
func (f *file) isBinaryWrapper() bool {
	content := f.documents[0].Content
	return len(content) == 2 && content[0].Value == "data" && content[1].ShortTag() == "!!str"
}

// parseDocuments returns the root nodes of all documents that are not empty.
func parseDocuments(data []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := stream.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.ShortTag() != "!!null" {
			documents = append(documents, root)
		}
	}
}

func hasMetadata(documents []*yaml.Node) bool {
	return slices.ContainsFunc(documents, func(document *yaml.Node) bool { return metadataIndex(document) >= 0 })
}

// metadataIndex returns the index of the sops key in a document's content, or -1. A chart may have its own value called
// sops, so the key counts only if it holds a mac or a lastmodified.
func metadataIndex(document *yaml.Node) int {
	isMetadataField := func(node *yaml.Node) bool { return node.Value == "mac" || node.Value == "lastmodified" }
	for i := 0; document.Kind == yaml.MappingNode && i < len(document.Content); i += 2 {
		if document.Content[i].Value == metadataKey && slices.ContainsFunc(document.Content[i+1].Content, isMetadataField) {
			return i
		}
	}
	return -1
}

// collectLeaves appends the scalars below a node to f.leaves, and removes comments.
func (f *file) collectLeaves(node *yaml.Node, path []string) error {
	dropComments(node)
	switch node.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			dropComments(pair[0])
			if err := f.collectLeaves(pair[1], append(slices.Clip(path), pair[0].Value)); err != nil {
				return err
			}
		}
	case yaml.SequenceNode:
		// SOPS stores an encrypted comment in a list as an item.
		node.Content = slices.DeleteFunc(node.Content, func(item *yaml.Node) bool {
			encrypted, isEncrypted := parseCiphertext(item.Value)
			return isEncrypted && encrypted.valueType == typeComment
		})
		for _, item := range node.Content {
			if err := f.collectLeaves(item, path); err != nil {
				return err
			}
		}
	case yaml.ScalarNode:
		encrypted, isEncrypted := parseCiphertext(node.Value)
		if !isEncrypted && strings.HasPrefix(node.Value, ciphertextPrefix) {
			return fmt.Errorf("line %d: the encrypted value of %s is damaged", node.Line, strings.Join(path, "."))
		}
		f.leaves = append(f.leaves, leaf{node, path, encrypted})
	default:
		return fmt.Errorf("line %d: sops writes no aliases, so this one was added without it", node.Line)
	}
	return nil
}

func dropComments(node *yaml.Node) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
}
