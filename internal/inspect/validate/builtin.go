package validate

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
)

// walker walks an object and its type together, and collects a verdict.
type walker struct {
	kind *kubeapi.Type
	// steps lead from the object's root to the current value.
	steps   []pathStep
	verdict Verdict
}

// pathStep leads into a struct's field if field is set, into a map's value if key is set, and otherwise into a list's
// item.
type pathStep struct {
	field *kubeapi.Field
	key   string
	index int
}

func validateBuiltIn(kind *kubeapi.Type, o *manifest.Object) Verdict {
	w := &walker{kind: kind}
	w.walkFields(kind, o.Object)
	if isEmpty(o.Field("metadata", "name")) && isEmpty(o.Field("metadata", "generateName")) {
		w.addMissing("metadata.name", kubeapi.Always)
	}
	w.verdict.Faults = sortAndDeduplicate(w.verdict.Faults)
	slices.SortStableFunc(w.verdict.Uses, func(a, b Use) int { return strings.Compare(a.At, b.At) })
	return w.verdict
}

// validateMetadata validates only the metadata, which has the same type in every kind.
func validateMetadata(o *manifest.Object) Verdict {
	field := &kubeapi.Field{Name: "metadata", Type: kubeapi.ObjectMeta(), Kept: kubeapi.Always}
	kind := &kubeapi.Type{Shape: kubeapi.Struct, Fields: []*kubeapi.Field{field}}
	return validateBuiltIn(kind, manifest.New(map[string]any{"metadata": o.Field("metadata")}))
}

func (w *walker) enter(next pathStep, t *kubeapi.Type, value any) {
	w.steps = append(w.steps, next)
	if field := next.field; field != nil && (field.Kept != kubeapi.Always || field.Gated != 0) {
		w.verdict.Uses = append(w.verdict.Uses, Use{At: w.pathString(), Field: w.fieldPath(), Empty: isEmpty(value) || value == field.Reset})
	}
	w.walkValue(t, value)
	w.steps = w.steps[:len(w.steps)-1]
}

// walkValue treats null as an empty value of any type, as the apiserver does.
func (w *walker) walkValue(t *kubeapi.Type, value any) {
	if value != nil && !matchesShape(t.Shape, value) {
		w.addWrongType(t.Shape, value)
		return
	}
	switch t.Shape {
	case kubeapi.Struct:
		w.walkFields(t, untyped.Map(value))
	case kubeapi.List:
		for i, item := range untyped.List(value) {
			w.enter(pathStep{index: i}, t.Elem, item)
		}
	case kubeapi.Map:
		for key, item := range untyped.Map(value) {
			w.enter(pathStep{key: key}, t.Elem, item)
		}
	}
}

func (w *walker) walkFields(t *kubeapi.Type, content map[string]any) {
	for name, value := range content {
		switch field := t.Field(name); {
		case value == nil, name == "status" && len(w.steps) == 0: // An apply sends neither of these.
		case field == nil:
			w.verdict.Faults = append(w.verdict.Faults, unknownField(w.pathString(), name, t.FieldNames(), true))
		default:
			w.enter(pathStep{field: field}, field.Type, value)
		}
	}
	for _, field := range t.Fields {
		if field.Required != 0 && isEmpty(content[field.Name]) {
			w.addMissing(field.Name, field.Required)
		}
	}
	w.checkConditions(t, manifest.New(content))
}

func isEmpty(value any) bool {
	list, isList := value.([]any)
	return value == nil || value == "" || isList && len(list) == 0
}

// pathString returns the path of the current value, as in spec.ports[0].name.
func (w *walker) pathString() string {
	var path strings.Builder
	for _, s := range w.steps {
		switch {
		case s.field != nil:
			path.WriteString("." + s.field.Name)
		case s.key == "":
			fmt.Fprintf(&path, "[%d]", s.index)
		case isIdentifier(s.key):
			fmt.Fprintf(&path, "[%s]", s.key)
		default:
			path.WriteString("[*]")
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

func (w *walker) fieldPath() kubeapi.Path {
	path := kubeapi.Path{Kind: w.kind}
	for _, s := range w.steps {
		if s.field != nil {
			path.Steps = append(path.Steps, s.field)
		}
	}
	return path
}

// addFault adds a fault in a field of the current value, or in the value itself if field is empty.
func (w *walker) addFault(field, problem, fix string, in kubeapi.Releases) {
	for _, step := range w.fieldPath().Steps {
		in &= step.Kept // A version that drops a field does not validate it.
		if step.Type.Name == "PodSpec" {
			in &= step.Required // The versions that do not require a StatefulSet's pod spec do not validate it.
		}
	}
	path := strings.Trim(w.pathString()+"."+field, ".")
	w.verdict.Faults = append(w.verdict.Faults, Fault{Path: path, Problem: problem, Fix: fix, In: in})
}

func (w *walker) addMissing(field string, in kubeapi.Releases) {
	w.addFault(field, "required field is missing or empty", "set it", in)
}

func (w *walker) addWrongType(shape kubeapi.Shape, value any) {
	problem, fix := "must be "+describeShape(shape), "correct the value"
	switch actual := describeValue(value); {
	case shape == kubeapi.Bytes && actual == "a string":
		fix = "encode it with b64enc"
	case actual == "a string" && slices.Contains([]kubeapi.Shape{kubeapi.Quantity, kubeapi.Time}, shape):
		// The type is right, and the text is malformed.
	case actual == "a number" && shape != kubeapi.String && matchesShape(shape, int64(0)):
	// The type is right, and the number is out of range or not whole.
	case actual == "a string" && (matchesShape(shape, true) || matchesShape(shape, int64(0))):
		problem += ", not " + actual
		var unquoted any
		if json.Unmarshal([]byte(value.(string)), &unquoted) == nil && matchesShape(shape, unquoted) {
			fix = "write it without quotes"
		}
	case shape == kubeapi.String && (actual == "a number" || actual == "a boolean"):
		problem += ", not " + actual
		fix = "quote it"
	default:
		problem += ", not " + actual
		fix = "check its indentation and its dashes"
	}
	w.verdict.Faults = append(w.verdict.Faults, Fault{Path: w.pathString(), Problem: problem, Fix: fix, In: kubeapi.Always})
}

// matchesShape reports whether the apiserver can decode a value into that shape.
func matchesShape(shape kubeapi.Shape, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return shape == kubeapi.Struct || shape == kubeapi.Map || shape == kubeapi.Any
	case []any:
		return shape == kubeapi.List || shape == kubeapi.Any
	case bool:
		return shape == kubeapi.Bool || shape == kubeapi.Any
	case int64:
		return numberMatchesShape(shape, float64(value))
	case float64:
		return numberMatchesShape(shape, value)
	case string:
		return stringMatchesShape(shape, value)
	}
	return true
}

func numberMatchesShape(shape kubeapi.Shape, number float64) bool {
	whole := number == math.Trunc(number)
	switch shape {
	case kubeapi.Int32, kubeapi.IntOrString:
		return whole && number >= math.MinInt32 && number <= math.MaxInt32
	case kubeapi.Int64:
		return whole && math.Abs(number) <= math.MaxInt64
	}
	return shape == kubeapi.Number || shape == kubeapi.Quantity || shape == kubeapi.Any
}

func stringMatchesShape(shape kubeapi.Shape, text string) bool {
	var err error
	switch shape {
	case kubeapi.String, kubeapi.IntOrString, kubeapi.Any:
	case kubeapi.Quantity:
		_, err = resource.ParseQuantity(strings.TrimSpace(text))
	case kubeapi.Time:
		_, err = time.Parse(time.RFC3339, text)
	case kubeapi.Bytes:
		_, err = base64.StdEncoding.DecodeString(text)
	default:
		return false
	}
	return err == nil || sops.HasPlaceholder(text)
}

func describeShape(shape kubeapi.Shape) string {
	return map[kubeapi.Shape]string{
		kubeapi.Struct: "a map", kubeapi.Map: "a map", kubeapi.List: "a list", kubeapi.String: "a string", kubeapi.Bool: "a boolean",
		kubeapi.Int32: "a 32-bit integer", kubeapi.Int64: "an integer", kubeapi.Number: "a number",
		kubeapi.IntOrString: "a 32-bit integer or a string", kubeapi.Quantity: "a quantity, such as 100m or 1Gi",
		kubeapi.Time: "a time, such as 2020-01-01T00:00:00Z", kubeapi.Bytes: "base64",
	}[shape]
}

func describeValue(value any) string {
	switch value.(type) {
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	default:
		return "a number"
	}
}
