package apply

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// metadataOnly spares the apiserver from sending back, and us from reading, a whole object.
const metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// operation is one of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// send writes the step's object, or tries that in a dry run, and returns the apiserver's answer. Where
// a remedy applies it sends the object again.
func (p *planner) send(ctx context.Context, s *step, dryRun bool) (answer []byte, err error) {
	s.trial = dryRun
	for {
		switch {
		case s.overwrite && s.live == nil:
			answer, err = p.create(ctx, s, dryRun)
		case s.overwrite || dryRun && s.live != nil && s.handover.needed(s.live, p.manager()):
			answer, err = p.patchWhole(ctx, s, dryRun)
		default:
			answer, err = p.serverSideApply(ctx, s, dryRun)
		}
		if !slices.ContainsFunc(remedies, func(cure remedy) bool { return cure(p, s, answer, err) }) {
			return answer, err
		}
	}
}

func (a *Applier) serverSideApply(ctx context.Context, s *step, dryRun bool) ([]byte, error) {
	body, err := s.body()
	if err != nil {
		return nil, err
	}
	// An apply refuses unknown fields anyway. Validation would only parse the body again, for repeated keys.
	request := a.Cluster.Request(http.MethodPatch, s.resource, s.Namespace).Name(s.Name).
		SetHeader("Content-Type", string(types.ApplyYAMLPatchType)).
		Param("force", "true").Param("fieldValidation", metav1.FieldValidationIgnore)
	return a.do(ctx, s, request.Body(body), dryRun)
}

func (a *Applier) create(ctx context.Context, s *step, dryRun bool) ([]byte, error) {
	body, err := s.body()
	if err != nil {
		return nil, err
	}
	request := a.Cluster.Request(http.MethodPost, s.resource, s.Namespace).
		SetHeader("Content-Type", "application/json").Param("fieldValidation", s.fieldValidation())
	return a.do(ctx, s, request.Body(body), dryRun)
}

// patchWhole sends the object as predict merges it, for the apiserver to default and validate.
func (a *Applier) patchWhole(ctx context.Context, s *step, dryRun bool) (answer []byte, err error) {
	live := s.live
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if !dryRun {
			if live, err = a.get(ctx, s.resource, s.ID); err != nil {
				return err
			}
		}
		merged := a.predict(live, s.object, s.handover)
		patch := replaceFields("", live.Object, merged.Object, "metadata", "status")
		patch = append(patch, replaceFields("/metadata", asMap(live.Field("metadata")), asMap(merged.Field("metadata")),
			"managedFields", "resourceVersion")...)
		if !dryRun {
			patch = append(patch, operation{Op: "replace", Path: "/metadata/resourceVersion", Value: live.GetResourceVersion()})
		}
		body, err := json.Marshal(patch)
		if err != nil {
			return err
		}
		request := a.Cluster.Request(http.MethodPatch, s.resource, s.Namespace).Name(s.Name).
			SetHeader("Content-Type", string(types.JSONPatchType)).Param("fieldValidation", s.fieldValidation())
		answer, err = a.do(ctx, s, request.Body(body), dryRun)
		return err
	})
	return answer, err
}

func replaceFields(parent string, from, to map[string]any, except ...string) []operation {
	var patch []operation
	for key := range from {
		if to[key] == nil && !slices.Contains(except, key) {
			patch = append(patch, operation{Op: "remove", Path: parent + "/" + key})
		}
	}
	for key, value := range to {
		if value != nil && !slices.Contains(except, key) {
			patch = append(patch, operation{Op: "add", Path: parent + "/" + key, Value: value})
		}
	}
	return patch
}

func (s *step) fieldValidation() string {
	if s.lenient || len(s.was.Dropped) > 0 {
		return metav1.FieldValidationIgnore
	}
	return metav1.FieldValidationStrict
}

func (a *Applier) do(ctx context.Context, s *step, request *rest.Request, dryRun bool) ([]byte, error) {
	request.Param("fieldManager", a.manager()).WarningHandlerWithContext(rest.NoWarnings{})
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	} else if trafficDistribution(s.object) == "" {
		request.SetHeader("Accept", metadataOnly)
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	for _, said := range result.Warnings() {
		if !dryRun {
			a.relay(warning(s.ID, "%s", said.Text))
		}
	}
	return result.Raw()
}

func (a *Applier) get(ctx context.Context, resource cluster.Resource, id manifest.ID) (*manifest.Object, error) {
	live, err := a.objects(resource, id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	object := manifest.New(live.Object)
	a.noteSecret(object)
	return object, nil
}
