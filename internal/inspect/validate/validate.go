// Package validate finds, without a cluster, what an apiserver would reject in an object or drop from it.
//
// Start at [Validator.Validate], which returns one [Verdict] for all supported versions of Kubernetes. A built-in kind is
// compared with the table of fields in package kubeapi (builtin.go, conditions.go). A custom resource is validated
// against its CRD by the apiserver's own libraries (custom.go). No result quotes a value, since any value may be a secret.
package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"weak"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
)

// Fault is one reason for an apiserver to reject an object.
type Fault struct {
	// Path is the path of the field, as in spec.ports[0].name.
	Path         string
	Problem, Fix string
	// Unknown marks a field that the schema lacks. An apiserver can drop it instead of rejecting the object.
	Unknown bool
	// MayBeNew marks an unknown field of a built-in kind that resembles no known field, and so may come from a later
	// version of Kubernetes.
	MayBeNew bool
	// In holds the versions of Kubernetes that reject it.
	In kubeapi.Releases
}

func (f Fault) String() string { return strings.TrimPrefix(f.Path+": "+f.Problem, ": ") }

// sortAndDeduplicate sorts faults by path. Of two with the same text, it keeps the one that holds in later versions, or
// in more.
func sortAndDeduplicate(faults []Fault) []Fault {
	slices.SortFunc(faults, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(b.In, a.In)) })
	return slices.CompactFunc(faults, func(a, b Fault) bool { return a.String() == b.String() })
}

// Use is a place where an object sets a field that some clusters lack or drop.
type Use struct {
	// At is the path of the field in the object, with the indexes of lists.
	At    string
	Field kubeapi.Path
	// Empty is set if dropping the value would change nothing.
	Empty bool
}

// Verdict is the result of validating one object, for every supported version of Kubernetes.
type Verdict struct {
	Faults []Fault
	// Uses lists an outer field before the fields inside it.
	Uses []Use
	// NotValidated says why a part of the object could not be validated, or is empty.
	NotValidated string
}

// Validator validates objects. It is safe for concurrent use.
type Validator struct {
	crds  map[schema.GroupKind]*manifest.Object
	cache *Cache
}

// New returns a Validator that uses the CRDs among objects. If two define the same kind, the first is used.
func New(objects []*manifest.Object) *Validator { return new(Cache).NewValidator(objects) }

// NewValidator is [New] for a Validator that shares its results through the cache.
func (c *Cache) NewValidator(objects []*manifest.Object) *Validator {
	v := &Validator{crds: map[schema.GroupKind]*manifest.Object{}, cache: c}
	for _, o := range objects {
		if o.GroupVersionKind() == kinds.CRD.WithVersion("v1") && v.crds[kinds.DefinedBy(o)] == nil {
			v.crds[kinds.DefinedBy(o)] = o
		}
	}
	return v
}

// CRD returns the definition of a kind, or nil.
func (v *Validator) CRD(kind schema.GroupKind) *manifest.Object { return v.crds[kind] }

// Validate validates an object without changing it. The caller must not change the verdict, which may be shared.
func (v *Validator) Validate(o *manifest.Object) Verdict {
	crd := v.crds[o.GroupVersionKind().GroupKind()]
	verdict, _ := v.cache.verdicts.get(o, weak.Make(crd), func() (Verdict, error) { return v.validate(o, crd), nil })
	return verdict
}

func (v *Validator) validate(o, crd *manifest.Object) Verdict {
	gvk := o.GroupVersionKind()
	if kind := kubeapi.Kind(o.GetAPIVersion() + "/" + gvk.Kind); kind != nil {
		return validateBuiltIn(kind, o)
	}
	verdict := validateMetadata(o)
	switch {
	case crd == nil && kinds.BuiltIn(gvk.GroupKind()):
		verdict.NotValidated = "only the stable versions of built-in kinds are known"
	case crd == nil:
		verdict.NotValidated = "the CRD is in neither the chart nor a release that it needs, and was not read from a cluster"
	default:
		custom, err := v.cache.schemas.get(crd, gvk.Version, func() (*customSchema, error) { return compileSchema(crd, gvk.Version) })
		if err != nil {
			verdict.NotValidated = err.Error()
		} else {
			verdict.Faults = append(verdict.Faults, custom.validate(o)...)
			if custom.rules != nil && containsPlaceholder(o.Object) {
				verdict.NotValidated = "CEL rules were left out, since some values are encrypted"
			}
		}
	}
	return verdict
}

// unknownField suggests the closest known name. It hides a name that is not an identifier, because that may be the end
// of a secret value which YAML has split at a comma or a colon.
func unknownField(parent, name string, known []string, builtIn bool) Fault {
	fault := Fault{Problem: "unknown field", Fix: "remove it, or check its indentation", Unknown: true, In: kubeapi.Always}
	closest := text.Closest(name, known)
	fault.MayBeNew = builtIn && closest == ""
	if closest != "" {
		fault.Fix = fmt.Sprintf("did you mean %q?", closest)
	} else if !isIdentifier(name) {
		name = "(name not shown)"
		fault.Fix = "quote the value before it, which may have been cut at a comma, a colon or a line break"
	}
	fault.Path = strings.TrimPrefix(parent+"."+name, ".")
	return fault
}

func isIdentifier(name string) bool {
	const longest = 63
	return len(name) <= longest && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_./") == ""
}
