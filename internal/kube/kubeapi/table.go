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

// Shape is what JSON a [Type] takes.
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
	// Fields are a struct's, by name.
	Fields []*Field
	// Elem is the type of a list's items, or of a map's values.
	Elem *Type
}

// Field is a field of a struct, with the releases in which each thing holds by default.
type Field struct {
	Name string
	Type *Type
	// Declared is where the schema has it, and Kept where the apiserver also stores it.
	Declared, Kept Releases
	// Reset is the value that it is given where it is not kept, for the few that are not removed.
	Reset string
	// Gated is where a feature gate can make a cluster differ from Kept.
	Gated Releases
	// Required is where the apiserver refuses the struct without it, whatever else is set.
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

// Innermost looks through lists and maps.
func (t *Type) Innermost() *Type {
	for t.Elem != nil {
		t = t.Elem
	}
	return t
}

// Kind returns the type of a kind such as apps/v1/Deployment, less its status. It is nil for a custom resource, and for
// an alpha or beta version.
func Kind(name string) *Type { return table()[name] }

// ObjectMeta returns the type of every object's metadata.
func ObjectMeta() *Type { return table()["ObjectMeta"] }

func kindNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(table())), func(name string) bool { return !strings.Contains(name, "/") })
}

// table holds the structs by the names that the file gives them. Its opening comment has the format.
var table = sync.OnceValue(func() types {
	known := types{}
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

type types map[string]*Type

func (known types) parseField(words []string) *Field {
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

func (known types) named(name string) *Type {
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
