package text

import (
	"bytes"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Place is the position of a value in a YAML file.
type Place struct {
	filename string
	line     int
	// documents holds the value's node, or the root of each document if the place is a whole file.
	documents []*yaml.Node
	// anchored is set if the value or one of its parents has a YAML anchor.
	anchored bool
}

// Placed is implemented by values that want [UnmarshalStrict] to tell them their position.
type Placed interface {
	SetPlace(filename string, node *yaml.Node)
}

// PlaceAt returns the place of one node of a file.
func PlaceAt(filename string, node *yaml.Node) *Place {
	return &Place{filename: filename, line: node.Line, documents: []*yaml.Node{node}}
}

// PlaceOf returns the place of a whole file. It ignores everything from the first invalid document on.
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

// Line returns the line of the value's key, or 0 for a whole file.
func (p *Place) Line() int { return p.line }

// Below follows a path of keys and indexes, and returns the deepest place along it that exists.
func (p *Place) Below(path []string) *Place {
	for _, key := range path {
		below := Place{filename: p.filename}
		for _, document := range p.documents {
			if at, value := findChild(document, key); value != nil {
				below.line = at.Line
				below.documents = append(below.documents, followAlias(value))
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

// findChild returns the node that gives a key's position, and its value. If the map's own value is an alias, the alias
// is not followed.
func findChild(node *yaml.Node, key string) (at, value *yaml.Node) {
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
	} else if node.Kind == yaml.MappingNode {
		for _, e := range mapEntries(node) {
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
