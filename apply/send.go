package apply

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/jsonpatch"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/apierr"
)

// The client repeats a request whose answer is lost, so each write here must bear being delivered twice.

// metadataOnly spares the apiserver from sending back, and us from reading, a whole object.
const metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// send writes an object, or tries that in a dry run. Where a remedy applies it sends the object again. It returns the
// request as it was last sent, with what the apiserver has warned of or dropped, and the apiserver's answer.
func (a *Applier) send(ctx context.Context, resource cluster.Resource, r request, dryRun bool) (request, []byte, error) {
	for {
		got, err := a.sendOnce(ctx, resource, r, dryRun)
		cured, again := applyRemedies(r, answer{body: got.body, err: err, dryRun: dryRun, server: a.API.Version})
		switch {
		case again:
			r = cured
		case len(r.typos) > 0:
			return r, nil, errors.New(strings.Join(r.typos, "; "))
		case err != nil:
			return r, nil, apierr.Explain(err)
		default:
			return r.hearing(got, a.API.Version), got.body, nil
		}
	}
}

// reply is the answer to a request that has succeeded.
type reply struct {
	body     []byte
	warnings []net.WarningHeader
}

// hearing adds a reply's warnings, and one for each field that it lacks.
func (r request) hearing(got reply, server string) request {
	for _, said := range got.warnings {
		r = r.warned("%s", said.Text)
	}
	return r.notingDropped(got.body, server)
}

func (a *Applier) sendOnce(ctx context.Context, resource cluster.Resource, r request, dryRun bool) (reply, error) {
	if r.needsHandover() && dryRun { // A dry run cannot hand over first, so it sends what that would lead to.
		return a.patchWhole(ctx, resource, r, true)
	}
	if r.needsHandover() {
		if err := a.handOver(ctx, resource, r); err != nil {
			return reply{}, err
		}
	}
	switch {
	case !r.overwrite:
		return a.serverSideApply(ctx, resource, r, dryRun)
	case r.live != nil:
		return a.patchWhole(ctx, resource, r, dryRun)
	}
	got, err := a.create(ctx, resource, r, dryRun)
	if apierrors.IsAlreadyExists(err) && !dryRun {
		return a.patchWhole(ctx, resource, r, false)
	}
	return got, err
}

func (a *Applier) serverSideApply(ctx context.Context, resource cluster.Resource, r request, dryRun bool) (reply, error) {
	body, err := r.body()
	if err != nil {
		return reply{}, err
	}
	// An apply refuses unknown fields anyway. Validation would only parse the body again, for repeated keys.
	call := a.Cluster.Request(http.MethodPatch, resource, r.object.GetNamespace()).Name(r.object.GetName()).
		SetHeader("Content-Type", string(types.ApplyYAMLPatchType)).
		Param("force", "true").Param("fieldValidation", metav1.FieldValidationIgnore)
	return a.do(ctx, r, call.Body(body), dryRun)
}

func (a *Applier) create(ctx context.Context, resource cluster.Resource, r request, dryRun bool) (reply, error) {
	body, err := r.body()
	if err != nil {
		return reply{}, err
	}
	call := a.Cluster.Request(http.MethodPost, resource, r.object.GetNamespace()).
		SetHeader("Content-Type", "application/json").Param("fieldValidation", r.fieldValidation())
	return a.do(ctx, r, call.Body(body), dryRun)
}

// patchWhole sends the object as it is predicted, for the apiserver to default and validate.
func (a *Applier) patchWhole(ctx context.Context, resource cluster.Resource, r request, dryRun bool) (answer reply, err error) {
	live := r.live
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if !dryRun {
			if live, err = a.get(ctx, resource, r.want.id); err != nil {
				return err
			}
		}
		merged := fields.Predict(live, r.object, r.handover)
		patch := slices.Concat(
			replaceFields("", live.Object, merged.Object, "metadata", "status"),
			replaceFields("/metadata", untyped.Map(live.Field("metadata")), untyped.Map(merged.Field("metadata")), "managedFields", "resourceVersion"))
		if !dryRun {
			patch = append(patch, jsonpatch.Add("/metadata/resourceVersion", live.GetResourceVersion()))
		}
		body, err := json.Marshal(patch)
		if err != nil {
			return err
		}
		call := a.Cluster.Request(http.MethodPatch, resource, live.GetNamespace()).Name(live.GetName()).
			SetHeader("Content-Type", string(types.JSONPatchType)).Param("fieldValidation", r.fieldValidation())
		answer, err = a.do(ctx, r, call.Body(body), dryRun)
		return err
	})
	return answer, err
}

func replaceFields(parent string, from, to map[string]any, except ...string) []jsonpatch.Operation {
	patch := []jsonpatch.Operation{}
	for key := range from {
		if to[key] == nil && !slices.Contains(except, key) {
			patch = append(patch, jsonpatch.Remove(parent+"/"+key)...)
		}
	}
	for key, value := range to {
		if value != nil && !slices.Contains(except, key) {
			patch = append(patch, jsonpatch.Add(parent+"/"+key, value))
		}
	}
	return patch
}

// handOver changes the owners of fields, and no field's value. An object that has gone has none to change.
func (a *Applier) handOver(ctx context.Context, resource cluster.Resource, r request) error {
	client := a.metadata(resource, r.live.GetNamespace())
	return cluster.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := client.Get(ctx, r.live.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		patch, err := json.Marshal([]jsonpatch.Operation{
			jsonpatch.Add("/metadata/managedFields", r.handover.Entries(live, r.object.GetAPIVersion())),
			jsonpatch.Add("/metadata/resourceVersion", live.ResourceVersion),
		})
		if err != nil {
			return err
		}
		_, err = client.Patch(ctx, live.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: r.handover.Manager})
		return err
	}))
}

func (a *Applier) do(ctx context.Context, r request, call *rest.Request, dryRun bool) (reply, error) {
	call.Param("fieldManager", r.handover.Manager).WarningHandlerWithContext(rest.NoWarnings{})
	if dryRun {
		call.Param("dryRun", metav1.DryRunAll)
	} else if !r.wantsWholeAnswer() {
		call.SetHeader("Accept", metadataOnly)
	}
	result := call.Do(ctx)
	if err := result.Error(); err != nil {
		return reply{}, err
	}
	body, err := result.Raw()
	return reply{body, result.Warnings()}, err
}
