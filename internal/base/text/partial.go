package text

import (
	"errors"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Partial is a struct of which a file may set only some keys, to be merged with other parts later. It is therefore not
// validated when it is read. It records which keys were set, so that "atomic: false" differs from an absent key.
type Partial[T any] struct {
	Value T
	Origin
}

// Origin records the file and the lines at which a map and its keys were written.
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

// Locate prefixes err with the file and line of the map, or of the key that a [KeyError] names.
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
	for _, entry := range mapEntries(node) {
		if entry.value.ShortTag() != "!!null" {
			p.keys[entry.key.Value] = entry.key.Line
		}
	}
	return nil
}
