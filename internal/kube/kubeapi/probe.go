package kubeapi

import (
	_ "embed"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// ProbeName is the name of probe objects. It is also used as a string value, because no enumeration contains it.
const ProbeName = "topoform-probe"

//go:embed examples.yaml
var examplesText []byte

var examples = sync.OnceValue(func() (byType map[string]map[string]any) {
	utilruntime.Must(yaml.Unmarshal(examplesText, &byType))
	return byType
})

// Probe is an object whose dry-run creation shows whether a cluster keeps a field. It is valid except for that field,
// whose value may be nonsense. An apiserver drops disabled fields before it validates, so the field is supported if it
// is either returned or rejected.
type Probe struct {
	*manifest.Object

	path Path
}

// NewProbe returns the probe for a field. A pod's field is probed in a Deployment, which avoids the admission checks
// for pods.
func NewProbe(field Path) Probe {
	name, _ := ParseFieldName("apps/v1/Deployment.spec.template.spec")
	if template, found, _ := name.Path(); found {
		field, _ = field.rebase(template)
	}
	content := example(field.Kind)
	parent := content
	for _, step := range field.Steps[:len(field.Steps)-1] {
		parent = ensureChild(parent, step)
	}
	parent[field.Field().Name] = Sample(field.Field().Type)
	return Probe{NewObject(field.Kind, content), field}
}

// NewObject turns content into an object of that kind, by setting its apiVersion, its kind and, if missing, its name.
func NewObject(kind *Type, content map[string]any) *manifest.Object {
	object := manifest.New(content)
	object.SetAPIVersion(path.Dir(kind.Name))
	object.SetKind(path.Base(kind.Name))
	if object.GetName() == "" {
		object.SetName(ProbeName)
	}
	return object
}

// ensureChild returns the struct in a field of parent, and creates it if necessary. For a list, it appends a new item.
func ensureChild(parent map[string]any, field *Field) map[string]any {
	if child := untyped.Map(parent[field.Name]); child != nil && field.Type.Shape == Struct {
		return child
	}
	child := example(field.Type.Innermost())
	if field.Type.Shape == List {
		parent[field.Name] = append(untyped.List(parent[field.Name]), Wrap(field.Type.Elem, child))
	} else {
		parent[field.Name] = Wrap(field.Type, child)
	}
	return child
}

// example returns a minimal valid value of a struct: the one in examples.yaml, or else one with all required fields.
func example(t *Type) map[string]any {
	content := map[string]any{}
	if written := examples()[t.Name]; written != nil {
		return runtime.DeepCopyJSON(written)
	}
	for _, field := range t.Fields {
		switch inner := field.Type.Innermost(); {
		case field.Required == 0:
		case inner.Shape == Struct:
			content[field.Name] = Wrap(field.Type, example(inner))
		default:
			content[field.Name] = Sample(field.Type)
		}
	}
	return content
}

// Wrap puts a value of the innermost type into the lists and maps around it.
func Wrap(t *Type, innermost any) any {
	switch t.Shape {
	case List:
		return []any{Wrap(t.Elem, innermost)}
	case Map:
		return map[string]any{"cpu": Wrap(t.Elem, innermost)} // A key that suits labels and resources alike.
	default:
		return innermost
	}
}

// Sample returns a value of the type that the apiserver would not omit as empty.
func Sample(t *Type) any {
	switch t.Innermost().Shape {
	case Struct, Any:
		return Wrap(t, map[string]any{})
	case String:
		return Wrap(t, ProbeName)
	case Bool:
		return Wrap(t, true)
	case Time:
		return Wrap(t, "2020-01-01T00:00:00.000000Z")
	case Bytes:
		return Wrap(t, "AA==")
	default:
		return Wrap(t, int64(1))
	}
}

// Answer is the result of a probe.
type Answer struct {
	// Known is false if the apiserver's response says nothing about the field.
	Known, Kept bool
	// Reset is the value that was stored in place of the probe's.
	Reset string
}

// Read interprets the dry run of the probe, given either the object that it returned or its error.
func (p Probe) Read(stored map[string]any, rejection error) (answer Answer) {
	if rejection == nil {
		value := valueAt(stored, p.path.Steps)
		if text, isText := value.(string); isText && p.path.Field().Type.Shape == String && text != ProbeName {
			return Answer{Known: true, Reset: text}
		}
		return Answer{Known: true, Kept: value != nil}
	}
	for _, cause := range Causes(rejection) {
		switch {
		case slices.Contains(strings.Split(cause.Field, "."), p.path.Field().Name): // Validation's paths are not all exact.
			disabled := cause.Type == metav1.CauseTypeForbidden && strings.Contains(cause.Message, "feature")
			return Answer{Known: true, Kept: !disabled}
		case Under(p.path.Within(), cause.Field) && strings.Contains(cause.Message, "must specify"):
			answer.Known = true // The field was the only member of a union, which is empty now that the field was dropped.
		}
	}
	return answer
}

// valueAt returns the value at a path. In a list it follows the last item, which is the item that the probe added.
func valueAt(value any, steps []*Field) any {
	for _, step := range steps {
		if items := untyped.List(value); len(items) > 0 {
			value = items[len(items)-1]
		}
		value = untyped.Map(value)[step.Name]
	}
	return value
}

var indexPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[[^\]]*\]`) })

// Causes returns the causes of a validation error, with list indexes and map keys removed from their paths.
func Causes(rejection error) []metav1.StatusCause {
	status, found := errors.AsType[*apierrors.StatusError](rejection)
	if !found || !apierrors.IsInvalid(status) || status.ErrStatus.Details == nil {
		return nil
	}
	causes := slices.Clone(status.ErrStatus.Details.Causes)
	for i, cause := range causes {
		causes[i].Field = indexPattern().ReplaceAllString(cause.Field, "")
	}
	return causes
}

// Under reports whether the dotted path equals place or is below it.
func Under(dotted, place string) bool { return strings.HasPrefix(dotted+".", place+".") }
