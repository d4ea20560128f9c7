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

// format is how a file is written, by the name that sops has for it.
type format string

const (
	formatYAML   format = "yaml"
	formatJSON   format = "json"
	formatBinary format = "binary"
	formatDotenv format = "dotenv"
	formatINI    format = "ini"
)

// file is a SOPS file, parsed. One in a flat format has only its source.
type file struct {
	source []byte
	format format
	// documents lack their sops key and their comments.
	documents []*yaml.Node
	metadata  metadata
	// leaves are the documents' scalars, in order.
	leaves []leaf
}

type leaf struct {
	node *yaml.Node
	// path has the keys that lead to it. The items of a list share theirs.
	path []string
	// sealed is nil for a value that was left unencrypted.
	sealed *ciphertext
}

var flatMetadata = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(sops_mac=|mac +\= )ENC\[AES256_GCM,`)
})

// flatFormat returns "" for what is neither a dotenv nor an INI file of SOPS.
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
		if err := f.collect(document, nil); err != nil {
			return nil, err
		}
	}
	if len(documents) == 1 && documents[0].Style == yaml.FlowStyle {
		f.format = formatJSON
		if f.isOneBlob() && !strings.HasSuffix(name, ".json") {
			f.format = formatBinary
		}
	}
	return f, nil
}

// isOneBlob reports whether the file has the shape that SOPS gives to a format which it does not know.
func (f *file) isOneBlob() bool {
	content := f.documents[0].Content
	return len(content) == 2 && content[0].Value == "data" && content[1].ShortTag() == "!!str"
}

// parseDocuments leaves out empty ones.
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

// metadataIndex returns the place of the sops key in a document's content, or -1. A chart may have a value of
// that name too, but not with these keys.
func metadataIndex(document *yaml.Node) int {
	isTelling := func(node *yaml.Node) bool { return node.Value == "mac" || node.Value == "lastmodified" }
	for i := 0; document.Kind == yaml.MappingNode && i < len(document.Content); i += 2 {
		if document.Content[i].Value == metadataKey && slices.ContainsFunc(document.Content[i+1].Content, isTelling) {
			return i
		}
	}
	return -1
}

// collect finds the leaves below a node, and removes the comments.
func (f *file) collect(node *yaml.Node, path []string) error {
	dropComments(node)
	switch node.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			dropComments(pair[0])
			if err := f.collect(pair[1], append(slices.Clip(path), pair[0].Value)); err != nil {
				return err
			}
		}
	case yaml.SequenceNode:
		// In a list, an encrypted comment is an item.
		node.Content = slices.DeleteFunc(node.Content, func(item *yaml.Node) bool {
			sealed, isSealed := parseCiphertext(item.Value)
			return isSealed && sealed.valueType == typeComment
		})
		for _, item := range node.Content {
			if err := f.collect(item, path); err != nil {
				return err
			}
		}
	case yaml.ScalarNode:
		sealed, isSealed := parseCiphertext(node.Value)
		if !isSealed && strings.HasPrefix(node.Value, ciphertextPrefix) {
			return fmt.Errorf("line %d: the encrypted value of %s is damaged", node.Line, strings.Join(path, "."))
		}
		f.leaves = append(f.leaves, leaf{node, path, sealed})
	default:
		return fmt.Errorf("line %d: sops writes no aliases, so this one was added without it", node.Line)
	}
	return nil
}

func dropComments(node *yaml.Node) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
}
