package main

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
)

// server is a real apiserver with its default feature gates.
type server struct {
	client *cluster.Client
	api    *cluster.API
}

func connect(ctx context.Context, client *cluster.Client) (server, error) {
	api, err := client.Discover(ctx)
	return server{client, api}, err
}

func (s server) get(ctx context.Context, url string) ([]byte, error) {
	return s.client.Typed.Discovery().RESTClient().Get().AbsPath(url).SetHeader("Accept", "application/json").DoRaw(ctx)
}

// gateMetric skips the gates with an empty stage, which are stable and cannot be switched off.
var gateMetric = regexp.MustCompile(`kubernetes_feature_enabled\{name="(\w+)",stage="\w+"\} (\d)`)

func (s server) readRelease(ctx context.Context, version string) (*release, error) {
	r, err := newRelease(version)
	if err != nil {
		return nil, err
	}
	var index struct{ Paths map[string]struct{} }
	data, err := s.get(ctx, "/openapi/v3")
	if err == nil {
		err = json.Unmarshal(data, &index)
	}
	if err != nil {
		return nil, err
	}
	for api := range index.Paths {
		if !stableAPI.MatchString(api) {
			continue
		}
		data, err := s.get(ctx, "/openapi/v3/"+api)
		if err == nil {
			err = r.addOpenAPI(data)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", api, err)
		}
	}
	metrics, err := s.get(ctx, "/metrics")
	for _, match := range gateMetric.FindAllStringSubmatch(string(metrics), -1) {
		r.gates[match[1]] = match[2] == "1"
	}
	return r, err
}

func (s server) dryRun(ctx context.Context, object *manifest.Object) (map[string]any, error) {
	resource, _ := s.api.Resource(object.GroupVersionKind())
	return s.client.TryCreate(ctx, resource, metav1.NamespaceDefault, object.Object)
}

func (s server) probe(ctx context.Context, field kubeapi.Path) kubeapi.Answer {
	probe := kubeapi.NewProbe(field)
	return probe.Read(s.dryRun(ctx, probe.Object))
}

// findRequired marks the required fields of a struct. A field is required if the apiserver reports it as invalid when
// the struct is empty, and still does so whichever one of the other fields is set.
func (s server) findRequired(ctx context.Context, r *release, at place) {
	if name := at.Struct().Name; name == "ObjectMeta" || name == "JSONSchemaProps" {
		return // Their required fields depend on the object that they are in.
	}
	required, _ := s.rejectedFields(ctx, at.Path, map[string]any{})
	for _, other := range at.Struct().Fields {
		// When the apiserver drops a disabled field it may drop the whole struct, which would hide the error.
		isDisabled := !other.Declared.Has(r.minor) || len(r.disabledGates(r.gatesOf(at.schema, other.Name))) > 0
		isObjectMetadata := other.Name == "metadata" && len(at.Steps) == 0
		if isDisabled || isObjectMetadata {
			continue
		}
		for _, value := range slices.Concat(r.schemas[at.schema].Properties[other.Name].Enum, []any{filledSample(other.Type, 0), filledSample(other.Type, 3)}) {
			if !slices.ContainsFunc(required, func(field *kubeapi.Field) bool { return field != other }) {
				break
			}
			if still, validated := s.rejectedFields(ctx, at.Path, map[string]any{other.Name: value}); validated {
				required = slices.DeleteFunc(required, func(field *kubeapi.Field) bool { return field != other && !slices.Contains(still, field) })
			}
		}
	}
	for _, field := range required {
		if !r.isUnionMember(at.schema, field.Name) {
			field.Required |= kubeapi.Release(r.minor)
		}
	}
}

// rejectedFields sends an object that has only this struct, and lists the struct's fields that the apiserver rejects. validated
// is false if the request failed for a reason other than validation.
func (s server) rejectedFields(ctx context.Context, at kubeapi.Path, content map[string]any) (fields []*kubeapi.Field, validated bool) {
	for _, step := range slices.Backward(at.Steps) {
		content = map[string]any{step.Name: kubeapi.Wrap(step.Type, content)}
	}
	_, rejection := s.dryRun(ctx, kubeapi.NewObject(at.Kind, content))
	causes := kubeapi.Causes(rejection)
	return slices.DeleteFunc(slices.Clone(at.Struct().Fields), func(field *kubeapi.Field) bool {
		place := at.To(field).Within()
		return field.Name == "metadata" || !slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool { return kubeapi.Under(cause.Field, place) })
	}), rejection == nil || len(causes) > 0
}

// filledSample returns a sample with every field set, down to a depth. Some fields are defaulted from a nested field of another.
func filledSample(t *kubeapi.Type, depth int) any {
	if t.Innermost().Shape != kubeapi.Struct || depth == 0 {
		return kubeapi.Sample(t)
	}
	content := map[string]any{}
	for _, field := range t.Innermost().Fields {
		content[field.Name] = filledSample(field.Type, depth-1)
	}
	return kubeapi.Wrap(t, content)
}
