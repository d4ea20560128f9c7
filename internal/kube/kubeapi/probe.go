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

// ProbeName names the objects of probes, and is a value that no enumeration has.
const ProbeName = "topoform-probe"

//go:embed examples.yaml
var examplesText []byte

var examples = sync.OnceValue(func() (byType map[string]map[string]any) {
	utilruntime.Must(yaml.Unmarshal(examplesText, &byType))
	return byType
})

// Probe is an object to create in a dry run. It is valid but for one field, whose value may be nonsense. An apiserver
// drops disabled fields before it validates, so the field is kept if it either comes back or is blamed.
type Probe struct {
	*manifest.Object

	path Path
}

// NewProbe returns the probe of a field. That of a pod's is a Deployment, which admission leaves alone.
func NewProbe(field Path) Probe {
	name, _ := ParseFieldName("apps/v1/Deployment.spec.template.spec")
	if template, found, _ := name.Path(); found {
		field, _ = field.rebased(template)
	}
	content := example(field.Kind)
	parent := content
	for _, step := range field.Steps[:len(field.Steps)-1] {
		parent = descend(parent, step)
	}
	parent[field.Field().Name] = Sample(field.Field().Type)
	return Probe{NewObject(field.Kind, content), field}
}

// NewObject completes the content of an object of that kind.
func NewObject(kind *Type, content map[string]any) *manifest.Object {
	object := manifest.New(content)
	object.SetAPIVersion(path.Dir(kind.Name))
	object.SetKind(path.Base(kind.Name))
	if object.GetName() == "" {
		object.SetName(ProbeName)
	}
	return object
}

// descend returns the struct that a field of parent holds. A list gets a new item for it.
func descend(parent map[string]any, field *Field) map[string]any {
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

// example returns a valid value of a struct, as far as that can be told.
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

// Answer is what a probe has shown.
type Answer struct {
	// Known is false where the apiserver's answer says nothing of the field.
	Known, Kept bool
	// Reset is the value that was stored in place of the probe's.
	Reset string
}

// Read takes the object as it would be stored, or a refusal.
func (p Probe) Read(stored map[string]any, refusal error) (answer Answer) {
	if refusal == nil {
		value := valueAt(stored, p.path.Steps)
		if text, isText := value.(string); isText && p.path.Field().Type.Shape == String && text != ProbeName {
			return Answer{Known: true, Reset: text}
		}
		return Answer{Known: true, Kept: value != nil}
	}
	for _, cause := range Causes(refusal) {
		switch {
		case slices.Contains(strings.Split(cause.Field, "."), p.path.Field().Name): // Validation's paths are not all exact.
			disabled := cause.Type == metav1.CauseTypeForbidden && strings.Contains(cause.Message, "feature")
			return Answer{Known: true, Kept: !disabled}
		case Under(p.path.Within(), cause.Field) && strings.Contains(cause.Message, "must specify"):
			answer.Known = true // It was the one member of a union, which is now empty.
		}
	}
	return answer
}

// valueAt looks into the last item of each list, which is the one that the probe added.
func valueAt(value any, steps []*Field) any {
	for _, step := range steps {
		if items := untyped.List(value); len(items) > 0 {
			value = items[len(items)-1]
		}
		value = untyped.Map(value)[step.Name]
	}
	return value
}

var index = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[[^\]]*\]`) })

// Causes lists what validation holds against an object, with no index or key in the paths.
func Causes(refusal error) []metav1.StatusCause {
	status, found := errors.AsType[*apierrors.StatusError](refusal)
	if !found || !apierrors.IsInvalid(status) || status.ErrStatus.Details == nil {
		return nil
	}
	causes := slices.Clone(status.ErrStatus.Details.Causes)
	for i, cause := range causes {
		causes[i].Field = index().ReplaceAllString(cause.Field, "")
	}
	return causes
}

// Under reports whether a dotted path is the place, or leads into it.
func Under(dotted, place string) bool { return strings.HasPrefix(dotted+".", place+".") }
