package kubeapi

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"
)

//go:generate go run ../../../hack/fields fields.txt
//go:embed fields.txt
var tableText string

// Shape is the JSON representation of a [Type].
type Shape string

// The shapes, as the table spells them.
const (
	Struct      Shape = "struct"
	List        Shape = "[]"
	Map         Shape = "map:"
	String      Shape = "string"
	Bool        Shape = "bool"
	Int32       Shape = "int32"
	Int64       Shape = "int64"
	Number      Shape = "number"
	IntOrString Shape = "int-or-string"
	Quantity    Shape = "quantity"
	Time        Shape = "time"
	Bytes       Shape = "bytes"
	Any         Shape = "any"
)

// Type is the type of a built-in kind, or of a field of one.
type Type struct {
	Shape Shape
	// Name is a struct's name in Go, or group/version/Kind.
	Name string
	// Fields holds a struct's fields, sorted by name.
	Fields []*Field
	// Elem is the type of a list's items, or of a map's values.
	Elem *Type
}

// Field is a field of a struct. Its sets of releases describe an apiserver with default feature gates.
type Field struct {
	Name string
	Type *Type
	// Declared holds the releases whose schema has the field. Kept holds those that also store it.
	Declared, Kept Releases
	// Reset is the value that replaces the field in a release that does not keep it. Most fields have none, and are
	// removed.
	Reset string
	// Gated holds the releases in which a feature gate decides whether the field is kept.
	Gated Releases
	// Required holds the releases that always reject the struct without this field.
	Required Releases
}

// Field returns the struct's field of that name, or nil.
func (t *Type) Field(name string) *Field {
	i, found := slices.BinarySearchFunc(t.Fields, name, func(f *Field, name string) int { return strings.Compare(f.Name, name) })
	if !found {
		return nil
	}
	return t.Fields[i]
}

// FieldNames lists the struct's fields.
func (t *Type) FieldNames() []string {
	names := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		names[i] = field.Name
	}
	return names
}

// Innermost returns the element type inside any nesting of lists and maps.
func (t *Type) Innermost() *Type {
	for t.Elem != nil {
		t = t.Elem
	}
	return t
}

// Kind returns the type of a kind such as apps/v1/Deployment, without its status. It returns nil for a custom resource,
// and for an alpha or beta version.
func Kind(name string) *Type { return table()[name] }

// ObjectMeta returns the type of every object's metadata.
func ObjectMeta() *Type { return table()["ObjectMeta"] }

func kindNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(table())), func(name string) bool { return !strings.Contains(name, "/") })
}

// table parses fields.txt on first use. The comment at the top of that file describes the format.
var table = sync.OnceValue(func() typeTable {
	known := typeTable{}
	var current *Type
	for line := range strings.Lines(tableText) {
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "#":
		case line[0] != ' ':
			current = known.named(words[0])
		default:
			current.Fields = append(current.Fields, known.parseField(words))
		}
	}
	return known
})

type typeTable map[string]*Type

func (known typeTable) parseField(words []string) *Field {
	field := &Field{Name: words[0], Type: known.named(words[1]), Declared: Always, Kept: Always}
	for _, word := range words[2:] {
		attribute, list, limited := strings.Cut(word, "=")
		releases := Always
		if limited {
			releases = parseReleases(list)
		}
		switch attribute {
		case "declared":
			field.Declared, field.Kept = releases, releases
		case "kept":
			field.Kept = releases
		case "reset":
			field.Reset = list
		case "gated":
			field.Gated = releases
		case "required":
			field.Required = releases
		}
	}
	return field
}

func (known typeTable) named(name string) *Type {
	for _, shape := range []Shape{List, Map} {
		if elem, found := strings.CutPrefix(name, string(shape)); found {
			return &Type{Shape: shape, Elem: known.named(elem)}
		}
	}
	if known[name] == nil {
		known[name] = &Type{Shape: Shape(name)}
		if name != strings.ToLower(name) {
			goName, _, _ := strings.Cut(name, "#")
			known[name] = &Type{Shape: Struct, Name: goName}
		}
	}
	return known[name]
}
