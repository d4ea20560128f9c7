package text

import (
	"bytes"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Place is where a value is written in a YAML file.
type Place struct {
	filename string
	line     int
	// documents has the value, or for a whole file each of its documents.
	documents []*yaml.Node
	// anchored is set at or below an anchor.
	anchored bool
}

// Placed is a value that [UnmarshalStrict] tells where it was read.
type Placed interface {
	SetPlace(filename string, node *yaml.Node)
}

// PlaceAt returns the place of one node of a file.
func PlaceAt(filename string, node *yaml.Node) *Place {
	return &Place{filename: filename, line: node.Line, documents: []*yaml.Node{node}}
}

// PlaceOf returns the top of a file, as far as that is valid YAML.
func PlaceOf(filename string, data []byte) *Place {
	p := &Place{filename: filename}
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if stream.Decode(&document) != nil {
			return p
		}
		p.documents = append(p.documents, document.Content...)
	}
}

// Filename returns the name of the file.
func (p *Place) Filename() string { return p.filename }

// Line returns that of the value's key, or 0 at the top of a file.
func (p *Place) Line() int { return p.line }

// Below follows a path of keys and indexes as far as it leads.
func (p *Place) Below(path []string) *Place {
	for _, key := range path {
		below := Place{filename: p.filename}
		for _, document := range p.documents {
			if at, value := child(document, key); value != nil {
				below.line, below.documents = at.Line, append(below.documents, resolve(value))
				below.anchored = p.anchored || value.Anchor != ""
			}
		}
		if below.documents == nil {
			break
		}
		p = &below
	}
	return p
}

// child leaves an alias that the map itself has as it is.
func child(node *yaml.Node, key string) (at, value *yaml.Node) {
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
	} else if node.Kind == yaml.MappingNode {
		for _, e := range entries(node) {
			if e.key.Value != key {
				continue
			}
			if i := slices.Index(node.Content, e.key); i >= 0 {
				return e.key, node.Content[i+1]
			}
			return e.key, e.value
		}
	}
	return nil, nil
}

// IsAnchored reports whether an alias may repeat the value, or a part of it, elsewhere.
func (p *Place) IsAnchored() bool {
	return p.anchored || slices.ContainsFunc(p.documents, func(node *yaml.Node) bool { return slices.ContainsFunc(node.Content, hasAnchor) })
}

func hasAnchor(node *yaml.Node) bool {
	return node.Anchor != "" || slices.ContainsFunc(node.Content, hasAnchor)
}
