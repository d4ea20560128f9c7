// Package validate finds, with no cluster, what an apiserver would refuse in an object or drop from it.
//
// A built-in kind is walked beside the table of [kubeapi]. A custom resource goes through the apiserver's own code,
// with its CRD. No result quotes a value, since any value may be a secret.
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

// Fault is one reason to refuse an object.
type Fault struct {
	// Path is the field's, as in spec.ports[0].name.
	Path         string
	Problem, Fix string
	// Unknown marks a field that the schema lacks, which can be dropped in place of refusing the object.
	Unknown bool
	// MayBeNew marks an unknown field of a built-in kind that resembles no known one, and so may be a later release's.
	MayBeNew bool
	// In has the releases of Kubernetes that refuse it.
	In kubeapi.Releases
}

func (f Fault) String() string { return strings.TrimPrefix(f.Path+": "+f.Problem, ": ") }

// distinct sorts faults by path. Of two that read the same it keeps the one that holds in later releases, or in more.
func distinct(faults []Fault) []Fault {
	slices.SortFunc(faults, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(b.In, a.In)) })
	return slices.CompactFunc(faults, func(a, b Fault) bool { return a.String() == b.String() })
}

// Use is a place where an object sets a field that some clusters lack or drop.
type Use struct {
	// At is the place, with its indexes.
	At    string
	Field kubeapi.Path
	// Empty is set for a value that would be no loss.
	Empty bool
}

// Verdict is all that can be told of one object, for every release of Kubernetes.
type Verdict struct {
	Faults []Fault
	// Uses has an outer field before those inside it.
	Uses []Use
	// Unjudged says why a part of the object could not be judged, if so.
	Unjudged string
}

// Validator judges objects. It is safe for concurrent use.
type Validator struct {
	crds  map[schema.GroupKind]*manifest.Object
	cache *Cache
}

// New returns a Validator that knows the CRDs among objects. Of two for one kind, the first counts.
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

// Judge validates an object without changing it. The caller must not change the verdict, which may be shared.
func (v *Validator) Judge(o *manifest.Object) Verdict {
	crd := v.crds[o.GroupVersionKind().GroupKind()]
	verdict, _ := v.cache.verdicts.get(o, weak.Make(crd), func() (Verdict, error) { return v.judge(o, crd), nil })
	return verdict
}

func (v *Validator) judge(o, crd *manifest.Object) Verdict {
	gvk := o.GroupVersionKind()
	if kind := kubeapi.Kind(o.GetAPIVersion() + "/" + gvk.Kind); kind != nil {
		return judgeBuiltIn(kind, o)
	}
	verdict := judgeMetadata(o)
	switch {
	case crd == nil && kinds.BuiltIn(gvk.GroupKind()):
		verdict.Unjudged = "only the stable versions of built-in kinds are known"
	case crd == nil:
		verdict.Unjudged = "the CRD is in neither the chart nor a release that it needs, and was not read from a cluster"
	default:
		custom, err := v.cache.schemas.get(crd, gvk.Version, func() (*customSchema, error) { return compile(crd, gvk.Version) })
		if err != nil {
			verdict.Unjudged = err.Error()
		} else {
			verdict.Faults = append(verdict.Faults, custom.faults(o)...)
			if custom.rules != nil && holdsPlaceholder(o.Object) {
				verdict.Unjudged = "CEL rules were left out, since some values are encrypted"
			}
		}
	}
	return verdict
}

// unknownField leaves out a name that is no identifier: it may be the rest of a value that YAML has cut.
func unknownField(parent, name string, known []string, builtIn bool) Fault {
	fault := Fault{Problem: "unknown field", Fix: "remove it, or check its indentation", Unknown: true, In: kubeapi.Always}
	closest := text.Closest(name, known)
	fault.MayBeNew = builtIn && closest == ""
	if closest != "" {
		fault.Fix = fmt.Sprintf("did you mean %q?", closest)
	} else if !isIdentifier(name) {
		name, fault.Fix = "(name not shown)", "quote the value before it, which may have been cut at a comma, a colon or a line break"
	}
	fault.Path = strings.TrimPrefix(parent+"."+name, ".")
	return fault
}

func isIdentifier(name string) bool {
	const longest = 63
	return len(name) <= longest && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_./") == ""
}
