package main

import (
	"cmp"
	"log"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/kube/kubeapi"
)

// tree has a struct of its own for each place where a type is used, since apiservers treat places differently.
type tree struct {
	kinds map[string]*kubeapi.Type
	// shared are the structs that are the same everywhere, or that hold themselves.
	shared map[string]*kubeapi.Type
	// declared has the releases of each struct.
	declared map[*kubeapi.Type]kubeapi.Releases
	// listed has the releases whose schema calls a field required, which apiservers do not go by.
	listed map[*kubeapi.Field]kubeapi.Releases
	// gates has those that a field waits for, or has waited for.
	gates map[*kubeapi.Field][]string
}

func newTree() *tree {
	t := &tree{
		kinds: map[string]*kubeapi.Type{}, shared: map[string]*kubeapi.Type{},
		declared: map[*kubeapi.Type]kubeapi.Releases{}, listed: map[*kubeapi.Field]kubeapi.Releases{}, gates: map[*kubeapi.Field][]string{},
	}
	for _, name := range []string{"ObjectMeta", "PodSpec", "JobSpec", "JSONSchemaProps"} {
		t.shared[name] = &kubeapi.Type{Shape: kubeapi.Struct, Name: name}
	}
	return t
}

// place is a struct, by the first path that leads to it.
type place struct {
	kubeapi.Path

	// schema is its OpenAPI name.
	schema string
	// earlier has the releases before this one that have it.
	earlier kubeapi.Releases
}

// declare adds what a release's schema has, and returns its structs, the outer ones first.
func (t *tree) declare(r *release) []place {
	var places []place
	// A shared struct is probed where it is met first.
	for _, kind := range slices.Concat([]string{"apps/v1/Deployment", "batch/v1/Job"}, slices.Sorted(maps.Keys(r.kinds))) {
		if t.kinds[kind] == nil {
			t.kinds[kind] = &kubeapi.Type{Shape: kubeapi.Struct, Name: kind}
		}
		places = append(places, t.declareStruct(r, kubeapi.Path{Kind: t.kinds[kind]}, r.kinds[kind])...)
	}
	return places
}

func (t *tree) declareStruct(r *release, at kubeapi.Path, name string) []place {
	parent, now := at.Struct(), kubeapi.Release(r.minor)
	if t.declared[parent].Has(r.minor) {
		return nil
	}
	places := []place{{at, name, t.declared[parent]}}
	t.declared[parent] |= now
	for _, key := range slices.Sorted(maps.Keys(r.schemas[name].Properties)) {
		if key == "status" && len(at.Steps) == 0 {
			continue
		}
		fieldType, inner := t.typeOf(r, r.schemas[name].Properties[key])
		if key == "ephemeralContainers" || key == "status" && parent.Name == "PersistentVolumeClaim" { // No chart has a use for these.
			fieldType, inner = &kubeapi.Type{Shape: kubeapi.Any}, ""
		}
		field := parent.Field(key)
		if field == nil {
			field = &kubeapi.Field{Name: key, Type: fieldType}
			parent.Fields = append(parent.Fields, field)
			slices.SortFunc(parent.Fields, func(a, b *kubeapi.Field) int { return cmp.Compare(a.Name, b.Name) })
		}
		field.Declared |= now
		if slices.Contains(r.schemas[name].Required, key) {
			t.listed[field] |= now
		}
		if inner != "" {
			places = append(places, t.declareStruct(r, at.To(field), inner)...)
		}
	}
	return places
}

// typeOf also returns the OpenAPI name of the struct that the type ends in, if it does.
func (t *tree) typeOf(r *release, s *schema) (result *kubeapi.Type, inner string) {
	switch {
	case len(s.AllOf) == 1:
		return t.typeOf(r, s.AllOf[0])
	case s.Items != nil:
		elem, inner := t.typeOf(r, s.Items)
		return &kubeapi.Type{Shape: kubeapi.List, Elem: elem}, inner
	case s.AdditionalProperties != nil:
		elem, inner := t.typeOf(r, s.AdditionalProperties)
		return &kubeapi.Type{Shape: kubeapi.Map, Elem: elem}, inner
	case s.Ref == "":
		return &kubeapi.Type{Shape: scalar(s)}, ""
	}
	name := path.Base(s.Ref)
	goName := strings.TrimPrefix(path.Ext(name), ".")
	switch {
	case goName == "Quantity":
		return &kubeapi.Type{Shape: kubeapi.Quantity}, ""
	case goName == "CustomResourceSubresourceStatus": // Other objects with no properties take any JSON.
		return &kubeapi.Type{Shape: kubeapi.Map, Elem: &kubeapi.Type{Shape: kubeapi.Any}}, ""
	case r.schemas[name].Properties == nil:
		return t.typeOf(r, r.schemas[name])
	default:
		return cmp.Or(t.shared[goName], &kubeapi.Type{Shape: kubeapi.Struct, Name: goName}), name
	}
}

func scalar(s *schema) kubeapi.Shape {
	shapes := map[string]kubeapi.Shape{
		"int32": kubeapi.Int32, "int-or-string": kubeapi.IntOrString, "date-time": kubeapi.Time, "byte": kubeapi.Bytes,
		"integer": kubeapi.Int64, "number": kubeapi.Number, "string": kubeapi.String, "boolean": kubeapi.Bool,
	}
	return cmp.Or(shapes[s.Format], shapes[s.Type], kubeapi.Any)
}

// decideKept probes the fields that are new or name a feature gate. Where that is not possible or says nothing, a
// field is dropped while a gate that it came with is off.
func (t *tree) decideKept(r *release, at place, probe func(kubeapi.Path) kubeapi.Answer) {
	now := kubeapi.Release(r.minor)
	hidden := slices.ContainsFunc(at.Steps, func(step *kubeapi.Field) bool { return !step.Kept.Has(r.minor) })
	for _, field := range at.Struct().Fields {
		if field.Declared&now == 0 {
			continue
		} else if hidden {
			field.Kept |= now
			continue
		}
		named := r.gatesOf(at.schema, field.Name)
		if field.Declared == now {
			t.gates[field] = r.off(named)
		}
		kept, awaited := len(r.off(t.gates[field])) == 0, at.earlier != 0 && field.Kept == 0
		if probe != nil && (len(named) > 0 || awaited || !kept) {
			switch answer := probe(at.To(field)); {
			case !answer.Known:
				log.Printf("1.%d: no answer for %s; by its gates, kept is %t", r.minor, at.To(field), kept)
			case answer.Kept:
				kept, t.gates[field] = true, slices.DeleteFunc(t.gates[field], func(gate string) bool { return !r.gates[gate] })
			case kept && !awaited: // Defaulting removes some values, whatever the gates.
				named = nil
			default:
				if kept { // Its comment names no gate.
					t.gates[field] = r.off(r.gatesLike(field.Name))
				}
				kept, field.Reset = false, answer.Reset
			}
		}
		if kept {
			field.Kept |= now
		}
		if !kept || len(r.off(named)) < len(named) || slices.ContainsFunc(t.gates[field], func(gate string) bool { return r.gates[gate] }) {
			field.Gated |= now
		}
	}
}

// inheritRequired carries on what the last real apiserver required, until the schema stops listing it.
func (t *tree) inheritRequired(r *release, at place) {
	for _, field := range at.Struct().Fields {
		relaxed := t.listed[field].Has(r.minor-1) && !t.listed[field].Has(r.minor) || r.isAlternative(at.schema, field.Name)
		if field.Required.Has(r.minor-1) && field.Declared.Has(r.minor) && !relaxed {
			field.Required |= kubeapi.Release(r.minor)
		}
	}
}
