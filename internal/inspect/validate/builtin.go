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

// walker goes through one object beside its type.
type walker struct {
	kind    *kubeapi.Type
	trail   []step
	verdict Verdict
}

// step is into a field, into the value of a map's key, or else into a list's item.
type step struct {
	field *kubeapi.Field
	key   string
	index int
}

func judgeBuiltIn(kind *kubeapi.Type, o *manifest.Object) Verdict {
	w := &walker{kind: kind}
	w.fields(kind, o.Object)
	if isEmpty(o.Field("metadata", "name")) && isEmpty(o.Field("metadata", "generateName")) {
		w.missing("metadata.name", kubeapi.Always)
	}
	w.verdict.Faults = distinct(w.verdict.Faults)
	slices.SortStableFunc(w.verdict.Uses, func(a, b Use) int { return strings.Compare(a.At, b.At) })
	return w.verdict
}

func judgeMetadata(o *manifest.Object) Verdict {
	field := &kubeapi.Field{Name: "metadata", Type: kubeapi.ObjectMeta(), Kept: kubeapi.Always}
	kind := &kubeapi.Type{Shape: kubeapi.Struct, Fields: []*kubeapi.Field{field}}
	return judgeBuiltIn(kind, manifest.New(map[string]any{"metadata": o.Field("metadata")}))
}

func (w *walker) enter(next step, t *kubeapi.Type, value any) {
	w.trail = append(w.trail, next)
	if field := next.field; field != nil && (field.Kept != kubeapi.Always || field.Gated != 0) {
		w.verdict.Uses = append(w.verdict.Uses, Use{At: w.at(), Field: w.path(), Empty: isEmpty(value) || value == field.Reset})
	}
	w.value(t, value)
	w.trail = w.trail[:len(w.trail)-1]
}

// value takes a null for an empty value of any type, as the apiserver does.
func (w *walker) value(t *kubeapi.Type, value any) {
	if value != nil && !fits(t.Shape, value) {
		w.wrongType(t.Shape, value)
		return
	}
	switch t.Shape {
	case kubeapi.Struct:
		w.fields(t, untyped.Map(value))
	case kubeapi.List:
		for i, item := range untyped.List(value) {
			w.enter(step{index: i}, t.Elem, item)
		}
	case kubeapi.Map:
		for key, item := range untyped.Map(value) {
			w.enter(step{key: key}, t.Elem, item)
		}
	}
}

func (w *walker) fields(t *kubeapi.Type, content map[string]any) {
	for name, value := range content {
		switch field := t.Field(name); {
		case value == nil, name == "status" && len(w.trail) == 0: // Neither is sent.
		case field == nil:
			w.verdict.Faults = append(w.verdict.Faults, unknownField(w.at(), name, t.FieldNames(), true))
		default:
			w.enter(step{field: field}, field.Type, value)
		}
	}
	for _, field := range t.Fields {
		if field.Required != 0 && isEmpty(content[field.Name]) {
			w.missing(field.Name, field.Required)
		}
	}
	w.conditions(t, manifest.New(content))
}

func isEmpty(value any) bool {
	list, isList := value.([]any)
	return value == nil || value == "" || isList && len(list) == 0
}

// at prints the trail, as in spec.ports[0].name.
func (w *walker) at() string {
	var path strings.Builder
	for _, s := range w.trail {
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

func (w *walker) path() kubeapi.Path {
	path := kubeapi.Path{Kind: w.kind}
	for _, s := range w.trail {
		if s.field != nil {
			path.Steps = append(path.Steps, s.field)
		}
	}
	return path
}

// fault is about a field below the trail, or with no field about the trail's end.
func (w *walker) fault(field, problem, fix string, in kubeapi.Releases) {
	for _, step := range w.path().Steps {
		in &= step.Kept // What is dropped is not validated.
		if step.Type.Name == "PodSpec" {
			in &= step.Required // Nor was a StatefulSet's pod, in the releases that let it be left out.
		}
	}
	path := strings.Trim(w.at()+"."+field, ".")
	w.verdict.Faults = append(w.verdict.Faults, Fault{Path: path, Problem: problem, Fix: fix, In: in})
}

func (w *walker) missing(field string, in kubeapi.Releases) {
	w.fault(field, "required field is missing or empty", "set it", in)
}

func (w *walker) wrongType(shape kubeapi.Shape, value any) {
	problem, fix := "must be "+describeShape(shape), "correct the value"
	switch actual := describeValue(value); {
	case shape == kubeapi.Bytes && actual == "a string":
		fix = "encode it with b64enc"
	case actual == "a string" && slices.Contains([]kubeapi.Shape{kubeapi.Quantity, kubeapi.Time}, shape):
	case actual == "a number" && shape != kubeapi.String && fits(shape, int64(0)):
	case actual == "a string" && (fits(shape, true) || fits(shape, int64(0))):
		problem += ", not " + actual
		var unquoted any
		if json.Unmarshal([]byte(value.(string)), &unquoted) == nil && fits(shape, unquoted) {
			fix = "write it without quotes"
		}
	case shape == kubeapi.String && (actual == "a number" || actual == "a boolean"):
		problem, fix = problem+", not "+actual, "quote it"
	default:
		problem, fix = problem+", not "+actual, "check its indentation and its dashes"
	}
	w.verdict.Faults = append(w.verdict.Faults, Fault{Path: w.at(), Problem: problem, Fix: fix, In: kubeapi.Always})
}

// fits reports whether the apiserver can decode a value.
func fits(shape kubeapi.Shape, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return shape == kubeapi.Struct || shape == kubeapi.Map || shape == kubeapi.Any
	case []any:
		return shape == kubeapi.List || shape == kubeapi.Any
	case bool:
		return shape == kubeapi.Bool || shape == kubeapi.Any
	case int64:
		return fitsNumber(shape, float64(value))
	case float64:
		return fitsNumber(shape, value)
	case string:
		return fitsText(shape, value)
	}
	return true
}

func fitsNumber(shape kubeapi.Shape, number float64) bool {
	whole := number == math.Trunc(number)
	switch shape {
	case kubeapi.Int32, kubeapi.IntOrString:
		return whole && number >= math.MinInt32 && number <= math.MaxInt32
	case kubeapi.Int64:
		return whole && math.Abs(number) <= math.MaxInt64
	}
	return shape == kubeapi.Number || shape == kubeapi.Quantity || shape == kubeapi.Any
}

func fitsText(shape kubeapi.Shape, text string) bool {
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
