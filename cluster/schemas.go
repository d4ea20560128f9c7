package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Schemas are what an apiserver publishes of one API. Every user may read them, which is not so of a CRD.
type Schemas struct {
	byName map[string]*spec.Schema
}

// Schemas reads an API's OpenAPI document.
func (c *Client) Schemas(ctx context.Context, api schema.GroupVersion) (*Schemas, error) {
	data, err := c.raw.Get().AbsPath("/openapi/v3", root(api.Group), api.Group, api.Version).SetHeader("Accept", "application/json").DoRaw(ctx)
	var document struct {
		Components struct{ Schemas map[string]*spec.Schema }
	}
	if err == nil {
		err = json.Unmarshal(data, &document)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the schemas of %s: %w", api, err)
	}
	return &Schemas{document.Components.Schemas}, nil
}

// Declare reports whether a kind takes the field at a path, which leaves out the items of lists and the keys of maps.
func (s *Schemas) Declare(kind schema.GroupVersionKind, steps []string) (bool, error) {
	for _, candidate := range s.byName {
		var kinds []metav1.GroupVersionKind
		if candidate.Extensions.GetObject("x-kubernetes-group-version-kind", &kinds) == nil && slices.Contains(kinds, metav1.GroupVersionKind(kind)) {
			return s.declares(candidate, steps), nil
		}
	}
	return false, fmt.Errorf("the apiserver publishes no schema of %s", kind.Kind)
}

func (s *Schemas) declares(at *spec.Schema, steps []string) bool {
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
