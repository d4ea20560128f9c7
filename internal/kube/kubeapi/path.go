package kubeapi

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/base/text"
)

// FieldName names a field of any kind, as in apps/v1/Deployment.spec.template.spec.hostUsers. As in kubectl explain,
// the items of a list and the keys of a map are left out.
type FieldName struct {
	schema.GroupVersionKind

	Steps []string
}

// ParseFieldName parses a field name. It does not check that the field exists.
func ParseFieldName(name string) (FieldName, error) {
	slash := strings.LastIndex(name, "/")
	groupVersion, err := schema.ParseGroupVersion(name[:max(slash, 0)])
	words := strings.Split(name[slash+1:], ".")
	if err != nil || groupVersion.Version == "" || len(words) < 2 || slices.Contains(words, "") || strings.ContainsAny(name, "[] ") {
		return FieldName{}, fmt.Errorf("%q names no field: write its API version, kind and path with no index, as in v1/Pod.spec.containers.resizePolicy", name)
	}
	return FieldName{groupVersion.WithKind(words[0]), words[1:]}, nil
}

// API returns group/version/Kind.
func (n FieldName) API() string { return n.GroupVersion().String() + "/" + n.Kind }

// Path leads from a built-in kind to one of its fields.
type Path struct {
	Kind  *Type
	Steps []*Field
}

// Path looks the field up in the table. found is false if the table does not have the kind.
func (n FieldName) Path() (path Path, found bool, err error) {
	path.Kind = Kind(n.API())
	if path.Kind == nil {
		return path, false, nil
	}
	for _, step := range n.Steps {
		parent := path.Struct()
		field := parent.Field(step)
		if field == nil {
			err := fmt.Errorf("no release of Kubernetes up to 1.%d has %s.%s", Newest, path, step)
			if closest := text.Closest(step, parent.FieldNames()); closest != "" {
				err = fmt.Errorf("%w: did you mean %q?", err, closest)
			}
			return Path{}, true, err
		}
		path = path.To(field)
	}
	return path, true, nil
}

// To returns the path with one more step.
func (p Path) To(field *Field) Path { return Path{p.Kind, append(slices.Clip(p.Steps), field)} }

// Field returns the last step.
func (p Path) Field() *Field { return p.Steps[len(p.Steps)-1] }

// Struct returns the type that the next step would be a field of.
func (p Path) Struct() *Type {
	if len(p.Steps) == 0 {
		return p.Kind
	}
	return p.Field().Type.Innermost()
}

// Within returns the path without its kind, as in spec.containers.image.
func (p Path) Within() string {
	names := make([]string, len(p.Steps))
	for i, step := range p.Steps {
		names[i] = step.Name
	}
	return strings.Join(names, ".")
}

func (p Path) String() string { return strings.TrimSuffix(p.Kind.Name+"."+p.Within(), ".") }

// Prefixes returns the paths to each of the steps, ending with p itself.
func (p Path) Prefixes() []Path {
	prefixes := make([]Path, len(p.Steps))
	for i := range p.Steps {
		prefixes[i] = Path{p.Kind, p.Steps[:i+1]}
	}
	return prefixes
}

// Canonical returns the path from Pod or Job for a field in a pod or Job template, so that the field has one name in
// all workloads.
func (p Path) Canonical() Path {
	for _, kind := range []*Type{Kind("v1/Pod"), Kind("batch/v1/Job")} {
		if moved, found := p.rebase(Path{kind, []*Field{kind.Field("spec")}}); found {
			return moved
		}
	}
	return p
}

// IsKept reports whether a cluster stores the field. probed holds the results of probes by canonical name, and
// overrides the table.
func (p Path) IsKept(probed map[string]bool, minor int) bool {
	if kept, answered := probed[p.Canonical().String()]; answered {
		return kept
	}
	return p.Field().Kept.Has(minor)
}

// rebase replaces the start of p with base, if p passes through the struct type in which base ends.
func (p Path) rebase(base Path) (moved Path, found bool) {
	i := slices.IndexFunc(p.Steps[:len(p.Steps)-1], func(step *Field) bool { return step.Type == base.Struct() })
	if i < 0 {
		return p, false
	}
	return Path{base.Kind, slices.Concat(base.Steps, p.Steps[i+1:])}, true
}

// GatedFields lists the fields that a cluster of that release may keep or drop, depending on its feature gates.
// It does not look inside one that is dropped by default.
func GatedFields(minor int) []Path {
	// Without this filter, the walk would try every order of the recursive fields in a CRD's schema type.
	worthEntering := typesWithGatedFields(minor)
	var (
		gated []Path
		walk  func(Path)
	)
	walk = func(parent Path) {
		for _, field := range parent.Struct().Fields {
			isGated := field.Gated.Has(minor)
			enter := field.Kept.Has(minor) && worthEntering[field.Type.Innermost()]
			if !isGated && !enter || slices.Contains(parent.Steps, field) {
				continue
			}
			path := parent.To(field)
			if path.Canonical().Kind != path.Kind { // It is in a pod or Job template, and is listed under that kind.
				continue
			}
			if isGated {
				gated = append(gated, path)
			}
			if enter {
				walk(path)
			}
		}
	}
	for _, name := range kindNames() {
		walk(Path{Kind: Kind(name)})
	}
	return gated
}

// typesWithGatedFields returns the structs that have a gated field at any depth.
func typesWithGatedFields(minor int) map[*Type]bool {
	found := map[*Type]bool{}
	leadsToGated := func(field *Field) bool { return field.Gated.Has(minor) || found[field.Type.Innermost()] }
	for grown := true; grown; {
		grown = false
		for _, t := range table() {
			if !found[t] && slices.ContainsFunc(t.Fields, leadsToGated) {
				found[t] = true
				grown = true
			}
		}
	}
	return found
}
