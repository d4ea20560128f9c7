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

// tree holds the fields of every kind, across all releases. It has a separate copy of a struct for each place where the
// struct is used, since apiservers may keep or require a field in one place and not in another.
type tree struct {
	kinds map[string]*kubeapi.Type
	// shared are the structs that are the same everywhere, or that contain themselves.
	shared map[string]*kubeapi.Type
	// declared has the releases in which each struct exists.
	declared map[*kubeapi.Type]kubeapi.Releases
	// listed has the releases whose OpenAPI schema lists a field as required. Validation does not always agree with that.
	listed map[*kubeapi.Field]kubeapi.Releases
	// gates has the feature gates that keep a field disabled, or did so in an earlier release.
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

// place is a struct in the tree, identified by the first path that leads to it.
type place struct {
	kubeapi.Path

	// schema is its OpenAPI name.
	schema string
	// earlier has the releases before the current one in which it exists.
	earlier kubeapi.Releases
}

// declare adds what a release's schema has, and returns its structs, the outer ones first.
func (t *tree) declare(r *release) []place {
	var places []place
	// A shared struct is probed at the first place where it is found, so start with the kinds that suit PodSpec and JobSpec.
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
		isUnusedByCharts := key == "ephemeralContainers" || key == "status" && parent.Name == "PersistentVolumeClaim"
		if isUnusedByCharts {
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

// typeOf converts a schema to a type. If that is a struct, or a list or map of structs, inner is the struct's OpenAPI name.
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

// probeFunc asks an apiserver whether it keeps a field.
type probeFunc func(kubeapi.Path) kubeapi.Answer

// decideKept records which fields of a struct the release keeps. probe is nil if there is no apiserver to ask.
func (t *tree) decideKept(r *release, at place, probe probeFunc) {
	isParentDropped := slices.ContainsFunc(at.Steps, func(step *kubeapi.Field) bool { return !step.Kept.Has(r.minor) })
	for _, field := range at.Struct().Fields {
		switch {
		case !field.Declared.Has(r.minor):
		case isParentDropped: // The parent's entry already says so, and its fields cannot be probed.
			field.Kept |= kubeapi.Release(r.minor)
		default:
			t.decideFieldKept(r, at, field, probe)
		}
	}
}

// decideFieldKept probes a field that is new or whose comment names a feature gate. Without an answer, it assumes that
// the field is dropped for as long as a gate that was introduced with it is off.
func (t *tree) decideFieldKept(r *release, at place, field *kubeapi.Field, probe probeFunc) {
	now := kubeapi.Release(r.minor)
	isEnabled := func(gate string) bool { return r.gates[gate] }
	namedGates := r.gatesOf(at.schema, field.Name)
	if field.Declared == now { // The field is new in this release.
		t.gates[field] = r.disabledGates(namedGates)
	}
	kept := len(r.disabledGates(t.gates[field])) == 0
	neverKeptBefore := at.earlier != 0 && field.Kept == 0

	if probe != nil && (len(namedGates) > 0 || neverKeptBefore || !kept) {
		answer := probe(at.To(field))
		switch {
		case !answer.Known:
			log.Printf("1.%d: no answer for %s; by its gates, kept is %t", r.minor, at.To(field), kept)
		case answer.Kept:
			kept = true
			t.gates[field] = slices.DeleteFunc(t.gates[field], func(gate string) bool { return !isEnabled(gate) })
		case kept && !neverKeptBefore: // Defaulting removed the probe's value. No gate did.
			namedGates = nil
		default:
			if kept { // Its comment names no gate that is off, so look for the gate by the field's name.
				t.gates[field] = r.disabledGates(r.gatesNamedLike(field.Name))
			}
			kept = false
			field.Reset = answer.Reset
		}
	}

	if kept {
		field.Kept |= now
	}
	couldBeSwitchedOff := len(r.disabledGates(namedGates)) < len(namedGates) || slices.ContainsFunc(t.gates[field], isEnabled)
	if !kept || couldBeSwitchedOff {
		field.Gated |= now
	}
}

// inheritRequired handles a release that has no apiserver to ask. A field stays required if it was so in the previous
// release, unless the schema has stopped listing it.
func (t *tree) inheritRequired(r *release, at place) {
	for _, field := range at.Struct().Fields {
		relaxed := t.listed[field].Has(r.minor-1) && !t.listed[field].Has(r.minor) || r.isUnionMember(at.schema, field.Name)
		if field.Required.Has(r.minor-1) && field.Declared.Has(r.minor) && !relaxed {
			field.Required |= kubeapi.Release(r.minor)
		}
	}
}
