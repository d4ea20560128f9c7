package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Schema is the OpenAPI schema of one kind in one version.
type Schema struct {
	root *spec.Schema
	// byName holds the schemas that root refers to with $ref.
	byName map[string]*spec.Schema
}

// Definition reads the CRD of a resource.
func (c *Client) Definition(ctx context.Context, resource Resource) (*unstructured.Unstructured, error) {
	definitions := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	return c.Dynamic.Resource(definitions).Get(ctx, resource.GroupResource().String(), metav1.GetOptions{})
}

// Schema reads the schema of a resource from its CRD. If there is no CRD, or the user may not read it, it falls back to
// the OpenAPI document that the apiserver publishes to every user, which may be some seconds out of date.
func (c *Client) Schema(ctx context.Context, resource Resource) (*Schema, error) {
	crd, err := c.Definition(ctx, resource)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return c.publishedSchema(ctx, resource)
	} else if err != nil {
		return nil, err
	}
	var definition struct {
		Spec struct {
			Versions []struct {
				Name   string
				Schema struct{ OpenAPIV3Schema *spec.Schema }
			}
		}
	}
	data, err := crd.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, &definition)
	}
	for _, version := range definition.Spec.Versions {
		if version.Name == resource.Version {
			return &Schema{root: version.Schema.OpenAPIV3Schema}, err
		}
	}
	return &Schema{}, err
}

func (c *Client) publishedSchema(ctx context.Context, resource Resource) (*Schema, error) {
	var document struct {
		Components struct{ Schemas map[string]*spec.Schema }
	}
	data, err := c.raw.Get().AbsPath("/openapi/v3", apiPrefix(resource.Group), resource.Group, resource.Version).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, &document)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the schemas of %s: %w", resource.GroupVersion(), err)
	}
	wanted := metav1.GroupVersionKind(resource.GroupVersion().WithKind(resource.Kind))
	for _, candidate := range document.Components.Schemas {
		var kinds []metav1.GroupVersionKind
		if candidate.Extensions.GetObject("x-kubernetes-group-version-kind", &kinds) == nil && slices.Contains(kinds, wanted) {
			return &Schema{candidate, document.Components.Schemas}, nil
		}
	}
	return nil, fmt.Errorf("the apiserver publishes no schema of %s", resource.Kind)
}

// Declares reports whether the kind accepts the field at a path. The path has only field names: no list indexes or map
// keys.
func (s *Schema) Declares(steps []string) bool { return s.declares(s.root, steps) }

func (s *Schema) declares(at *spec.Schema, steps []string) bool {
	switch {
	case at == nil || len(steps) == 0:
		return at != nil
	case at.Ref.String() != "":
		return s.declares(s.byName[path.Base(at.Ref.String())], steps)
	case at.Items != nil:
		return s.declares(at.Items.Schema, steps)
	case at.AdditionalProperties != nil && at.AdditionalProperties.Schema != nil:
		return s.declares(at.AdditionalProperties.Schema, steps)
	case len(at.AllOf) == 1 && at.Properties == nil:
		return s.declares(&at.AllOf[0], steps)
	}
	if property, found := at.Properties[steps[0]]; found {
		return s.declares(&property, steps[1:])
	}
	takesAny, _ := at.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	return takesAny
}
