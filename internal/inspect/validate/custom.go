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

// customSchema is the schema of one version of a CRD, compiled as the apiserver compiles it.
type customSchema struct {
	structural *structuralschema.Structural
	openAPI    validation.SchemaValidator
	// rules holds the CEL rules, and is nil if there are none.
	rules *cel.Validator
	// If hasStatusSubresource is set, a write of the object ignores its status.
	hasStatusSubresource bool
}

func compileSchema(crd *manifest.Object, version string) (*customSchema, error) {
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
	custom := &customSchema{hasStatusSubresource: entry.Field("subresources", "status") != nil}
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
	// A messageExpression could quote a secret value, so the rule's plain message is used instead.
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
	data, err := json.Marshal(withoutDescriptions(written))
	if err == nil {
		err = json.Unmarshal(data, &external)
	}
	if err == nil {
		err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &internal, nil)
	}
	return &internal, err
}

// withoutDescriptions returns a schema without its descriptions, which are most of its size.
func withoutDescriptions(schema any) any {
	bare := maps.Clone(untyped.Map(schema))
	if bare == nil {
		return schema
	}
	delete(bare, "description")
	if items := bare["items"]; items != nil {
		bare["items"] = withoutDescriptions(items)
	}
	if properties := maps.Clone(untyped.Map(bare["properties"])); properties != nil {
		for name, property := range properties {
			properties[name] = withoutDescriptions(property)
		}
		bare["properties"] = properties
	}
	return bare
}

// validate runs the same steps as the apiserver does for a create, in the same order.
func (c *customSchema) validate(o *manifest.Object) []Fault {
	ctx, content := context.Background(), o.Clone().Object
	// validateMetadata covers the rest of the metadata, which a CRD's schema cannot see.
	content["metadata"] = map[string]any{"name": o.GetName() + o.GetGenerateName()}

	var faults []Fault
	unknown := pruning.PruneWithOptions(content, c.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(content, c.structural)
	malformed, inMetadata := objectmeta.CoerceWithOptions(nil, content, c.structural, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	for _, path := range slices.Concat(unknown, inMetadata) {
		faults = append(faults, c.unknownField(path))
	}
	defaulting.Default(content, c.structural)
	if c.hasStatusSubresource {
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
	errs = slices.DeleteFunc(errs, func(err *field.Error) bool { return containsPlaceholder(err.BadValue) })
	if len(errs) == 0 && !containsPlaceholder(content) { // CEL rules assume that the object matches the schema.
		errs, _ = c.rules.Validate(ctx, nil, c.structural, content, nil, celconfig.RuntimeCELCostBudget)
	}
	for _, err := range errs {
		faults = append(faults, faultWithoutValue(err))
	}
	return sortAndDeduplicate(faults)
}

// containsPlaceholder reports whether a value contains the placeholder of an encrypted value, whose real text is
// unknown.
func containsPlaceholder(value any) bool {
	text, _ := value.(string)
	return text != "" && sops.HasPlaceholder(text) || slices.ContainsFunc(untyped.List(value), containsPlaceholder) ||
		slices.ContainsFunc(slices.Collect(maps.Values(untyped.Map(value))), containsPlaceholder)
}

// unknownField follows a path such as spec.ports[0].nam through the schema, to suggest a known field beside the last.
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
		parent = &next
		rest = after
		for parent.Items != nil {
			parent = parent.Items
		}
	}
}

// faultWithoutValue builds a fault from an error's type and detail, without the parts of the detail that quote the
// object.
func faultWithoutValue(err *field.Error) Fault {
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
