package validate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
)

// customSchema is one version of a CRD, as the apiserver prepares it.
type customSchema struct {
	structural *structuralschema.Structural
	openAPI    validation.SchemaValidator
	// rules is nil where there are none.
	rules *cel.Validator
	// ownStatus is set where status is a subresource, which a write of the object leaves alone.
	ownStatus bool
}

func compile(crd *manifest.Object, version string) (*customSchema, error) {
	versions := untyped.List(crd.Field("spec", "versions"))
	i := slices.IndexFunc(versions, func(entry any) bool { return untyped.Map(entry)["name"] == version })
	if i < 0 {
		return nil, errors.New("its CRD lacks this version")
	}
	entry := manifest.New(untyped.Map(versions[i]))
	props, err := decodeSchema(entry.Field("schema", "openAPIV3Schema"))
	if err != nil {
		return nil, fmt.Errorf("its CRD's schema cannot be read: %w", err)
	}
	custom := &customSchema{ownStatus: entry.Field("subresources", "status") != nil}
	custom.structural, err = structuralschema.NewStructural(props)
	if err == nil {
		err = structuralschema.ValidateStructural(nil, custom.structural).ToAggregate()
	}
	if err == nil {
		err = defaulting.PruneDefaults(custom.structural)
	}
	if err == nil {
		custom.openAPI, _, err = validation.NewSchemaValidator(props)
	}
	if err != nil {
		return nil, fmt.Errorf("its CRD's schema is not valid: %w", err)
	}
	// A computed message could quote a value. The rule's plain message is used in its place.
	visitor := structuralschema.Visitor{Structural: func(s *structuralschema.Structural) bool {
		for i := range s.XValidations {
			s.XValidations[i].MessageExpression = ""
		}
		return true
	}}
	visitor.Visit(custom.structural)
	custom.rules = cel.NewValidator(custom.structural, true, celconfig.PerCallLimit)
	return custom, nil
}

func decodeSchema(written any) (*apiextensions.JSONSchemaProps, error) {
	var (
		external apiextensionsv1.JSONSchemaProps
		internal apiextensions.JSONSchemaProps
	)
	data, err := json.Marshal(undescribed(written))
	if err == nil {
		err = json.Unmarshal(data, &external)
	}
	if err == nil {
		err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &internal, nil)
	}
	return &internal, err
}

// undescribed returns a schema without its descriptions, which are most of its size.
func undescribed(schema any) any {
	bare := maps.Clone(untyped.Map(schema))
	if bare == nil {
		return schema
	}
	delete(bare, "description")
	if items := bare["items"]; items != nil {
		bare["items"] = undescribed(items)
	}
	if properties := maps.Clone(untyped.Map(bare["properties"])); properties != nil {
		for name, property := range properties {
			properties[name] = undescribed(property)
		}
		bare["properties"] = properties
	}
	return bare
}

// faults takes the steps of the apiserver's create, in its order.
func (c *customSchema) faults(o *manifest.Object) []Fault {
	ctx, content := context.Background(), o.Clone().Object
	// The rest of the metadata is judged like any object's, and no schema can see it.
	content["metadata"] = map[string]any{"name": o.GetName() + o.GetGenerateName()}

	var faults []Fault
	unknown := pruning.PruneWithOptions(content, c.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(content, c.structural)
	malformed, inMetadata := objectmeta.CoerceWithOptions(nil, content, c.structural, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	for _, path := range slices.Concat(unknown, inMetadata) {
		faults = append(faults, c.unknownField(path))
	}
	defaulting.Default(content, c.structural)
	if c.ownStatus {
		delete(content, "status")
	}

	errs := slices.Concat(
		validation.ValidateCustomResource(nil, content, c.openAPI),
		objectmeta.Validate(ctx, nil, content, c.structural, false),
		listtype.ValidateListSetsAndMaps(nil, c.structural, content))
	if malformed != nil {
		errs = append(errs, field.TypeInvalid(nil, nil, "has malformed metadata"))
		errs[len(errs)-1].Field = malformed.Field
	}
	errs = slices.DeleteFunc(errs, func(err *field.Error) bool { return holdsPlaceholder(err.BadValue) })
	if len(errs) == 0 && !holdsPlaceholder(content) { // Rules take the schema for granted.
		errs, _ = c.rules.Validate(ctx, nil, c.structural, content, nil, celconfig.RuntimeCELCostBudget)
	}
	for _, err := range errs {
		faults = append(faults, withoutValue(err))
	}
	return distinct(faults)
}

// holdsPlaceholder reports a value that stands in for an encrypted one, whose real form is unknown.
func holdsPlaceholder(value any) bool {
	text, _ := value.(string)
	return text != "" && sops.HasPlaceholder(text) || slices.ContainsFunc(untyped.List(value), holdsPlaceholder) ||
		slices.ContainsFunc(slices.Collect(maps.Values(untyped.Map(value))), holdsPlaceholder)
}

// unknownField follows a path such as spec.ports[0].nam for as long as the schema has it.
func (c *customSchema) unknownField(path string) Fault {
	parent, rest := c.structural, path
	for {
		step, after, inner := strings.Cut(rest, ".")
		name, _, _ := strings.Cut(step, "[")
		next, declared := parent.Properties[name]
		if values := parent.AdditionalProperties; values != nil && values.Structural != nil {
			next, declared = *values.Structural, true
		}
		if !inner || !declared {
			return unknownField(strings.TrimSuffix(path[:len(path)-len(rest)], "."), rest, slices.Sorted(maps.Keys(parent.Properties)), false)
		}
		for parent, rest = &next, after; parent.Items != nil; {
			parent = parent.Items
		}
	}
}

// withoutValue words an error from its type and its detail, less the parts of that which quote the object.
func withoutValue(err *field.Error) Fault {
	fault := Fault{Path: strings.TrimPrefix(err.Field, "<nil>"), Problem: err.Detail, Fix: "make it agree with its CRD", In: kubeapi.Always}
	if _, rest, found := strings.Cut(fault.Problem, " in body "); found {
		fault.Problem = rest
	}
	switch _, rule, failed := strings.Cut(err.Detail, " evaluating rule: "); {
	case failed:
		fault.Problem = "cannot be evaluated by the rule: " + rule
	case err.Type == field.ErrorTypeTypeInvalid:
		fault.Problem, _, _ = strings.Cut(fault.Problem, `: "`)
	case err.Type == field.ErrorTypeRequired && err.Detail == "":
		fault.Problem, fault.Fix = "required field is missing", "set it"
	case err.Type == field.ErrorTypeDuplicate && err.Detail == "":
		fault.Problem = "repeats an earlier item"
	case err.Detail == "":
		fault.Problem = strings.ToLower(err.Type.String())
	}
	return fault
}
