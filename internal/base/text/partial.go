package text

import (
	"errors"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Partial is a struct of which a file may give any part, to be merged with others. So it is not validated as it is
// read, and it knows which keys were given: "atomic: false" is not the same as silence.
type Partial[T any] struct {
	Value T
	Origin
}

// Origin is where a map stands in a file.
type Origin struct {
	filename string
	line     int
	keys     map[string]int
}

// Filename returns the name of the file.
func (o Origin) Filename() string { return o.filename }

// Has reports whether the map gives a value for key.
func (o Origin) Has(key string) bool {
	_, given := o.keys[key]
	return given
}

// Locate puts the file and line before err. Those of a [KeyError] are its key's.
func (o Origin) Locate(err error) error {
	if err == nil {
		return nil
	}
	line := o.line
	if about, ok := errors.AsType[*KeyError](err); ok && o.Has(about.Key) {
		line = o.keys[about.Key]
	}
	return fmt.Errorf("%s:%d: %w", o.filename, line, err)
}

// partial is a [Partial] of any type.
type partial interface {
	read(d decoder, node *yaml.Node, key string) error
}

func (p *Partial[T]) read(d decoder, node *yaml.Node, key string) error {
	if err := d.fill(node, key, reflect.ValueOf(&p.Value).Elem()); err != nil {
		return err
	}
	p.Origin = Origin{filename: d.filename, line: node.Line, keys: map[string]int{}}
	for _, entry := range entries(node) {
		if entry.value.ShortTag() != "!!null" {
			p.keys[entry.key.Value] = entry.key.Line
		}
	}
	return nil
}
