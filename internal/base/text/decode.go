package text

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"
)

// decoder fills Go values from YAML nodes. The libraries that follow json tags convert to JSON first, which loses line
// numbers and turns the version 1.30 into 1.3.
type decoder struct{ filename string }

func (d decoder) errorf(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", d.filename, at.Line, fmt.Errorf(format, args...))
}

func (d decoder) decode(node *yaml.Node, key string, into reflect.Value) error {
	node = followAlias(node)
	if node.ShortTag() == "!!null" {
		return nil
	}
	if part, ok := into.Addr().Interface().(partial); ok {
		return part.read(d, node, key)
	}
	if err := d.fill(node, key, into); err != nil {
		return err
	}
	if value, ok := into.Addr().Interface().(Placed); ok {
		value.SetPlace(d.filename, node)
	}
	if value, ok := into.Addr().Interface().(interface{ Validate() error }); ok {
		if err := value.Validate(); err != nil {
			return d.errorf(nodeAtFault(node, err), "%w", err)
		}
	}
	return nil
}

// KeyError lets a Validate method name the key at fault, so that the error is reported with that key's line.
type KeyError struct {
	Key string
	Err error
}

func (e *KeyError) Error() string { return e.Err.Error() }
func (e *KeyError) Unwrap() error { return e.Err }

// ListOrMap marks a slice type for which a file may also give a single map instead of a list.
type ListOrMap interface{ ListOrMap() }

// nodeAtFault returns the value of the key that a [KeyError] names, or else node itself.
func nodeAtFault(node *yaml.Node, err error) *yaml.Node {
	if about, ok := errors.AsType[*KeyError](err); ok && node.Kind == yaml.MappingNode {
		for _, entry := range mapEntries(node) {
			if entry.key.Value == about.Key {
				return entry.value
			}
		}
	}
	return node
}

func (d decoder) fill(node *yaml.Node, key string, into reflect.Value) error {
	if custom, ok := into.Addr().Interface().(json.Unmarshaler); ok || into.Kind() == reflect.Interface {
		data, err := json.Marshal(toUntyped(node))
		if err == nil && ok {
			err = custom.UnmarshalJSON(data)
		} else if err == nil {
			err = json.Unmarshal(data, into.Addr().Interface())
		}
		if err != nil {
			return d.errorf(node, "%s: %w", key, err)
		}
		return nil
	}

	switch kind := into.Kind(); {
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.decode(node, key, into.Elem())
	case kind == reflect.Struct && node.Kind == yaml.MappingNode:
		return d.fillStruct(node, into)
	case kind == reflect.Map && node.Kind == yaml.MappingNode:
		return d.fillMap(node, into)
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		return d.fillSlice(node, key, into)
	case kind == reflect.Slice && node.Kind == yaml.MappingNode && into.Type().Implements(reflect.TypeFor[ListOrMap]()):
		return d.fillSlice(&yaml.Node{Content: []*yaml.Node{node}}, key, into)
	case kind == reflect.String && node.Kind == yaml.ScalarNode:
		into.SetString(node.Value)
		return nil
	case node.Kind == yaml.ScalarNode && node.Decode(into.Addr().Interface()) == nil:
		return nil
	}
	return d.errorf(node, "%s must be %s", key, describeType(into.Type()))
}

func (d decoder) fillStruct(node *yaml.Node, into reflect.Value) error {
	fields := cachedFields(into.Type())
	for _, entry := range mapEntries(node) {
		key := entry.key.Value
		if strings.HasPrefix(key, "x-") {
			continue
		}
		field, known := fields[key]
		if !known {
			return d.errorf(entry.key, "unknown key %q; %s", key, Suggest(key, slices.Sorted(maps.Keys(fields))))
		}
		if err := d.decode(entry.value, key, into.FieldByIndex(field.Index)); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) fillMap(node *yaml.Node, into reflect.Value) error {
	into.Set(reflect.MakeMap(into.Type()))
	for _, entry := range mapEntries(node) {
		value := reflect.New(into.Type().Elem()).Elem()
		if err := d.decode(entry.value, entry.key.Value, value); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(entry.key.Value).Convert(into.Type().Key()), value)
	}
	return nil
}

func (d decoder) fillSlice(node *yaml.Node, key string, into reflect.Value) error {
	into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if item.ShortTag() == "!!null" && into.Type().Elem().Kind() != reflect.Interface {
			return d.errorf(item, "an entry of %s is empty; fill it in or remove it", key)
		}
		if err := d.decode(item, "each entry of "+key, into.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// fieldsByType caches the result of [Fields], because a release file has the same struct for each of its releases.
var fieldsByType sync.Map

func cachedFields(structure reflect.Type) map[string]reflect.StructField {
	fields, cached := fieldsByType.Load(structure)
	if !cached {
		fields = Fields(structure)
		fieldsByType.Store(structure, fields)
	}
	return fields.(map[string]reflect.StructField)
}

// Fields returns a struct's fields by the names in their json tags.
func Fields(structure reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(structure) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			fields[key] = field
		}
	}
	return fields
}

func describeType(t reflect.Type) string {
	if t == reflect.TypeFor[time.Duration]() {
		return "a duration with its unit, such as 90s or 10m"
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "a map, as in {key: value}"
	case reflect.Slice:
		return "a list, as in [a, b]"
	case reflect.String:
		return "text, not a list or a map"
	case reflect.Bool:
		return "true or false, without quotes"
	default:
		return "a number, without quotes"
	}
}
