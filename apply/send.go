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

// The client repeats a request whose response was lost, so every write in this file must be safe to deliver twice.

// metadataOnly is the Accept header that asks for only the object's metadata in the response.
const metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// send writes an object, or sends a dry run of the write. It retries with a changed request as long as a remedy
// applies. It returns the final request, with the apiserver's warnings and dropped fields added, and the response body.
func (a *Applier) send(ctx context.Context, resource cluster.Resource, r request, dryRun bool) (request, []byte, error) {
	for {
		got, err := a.sendOnce(ctx, resource, r, dryRun)
		changed, retry := findRemedy(r, writeResult{body: got.body, err: err, dryRun: dryRun, server: a.API.Version})
		switch {
		case retry:
			r = changed
		case len(r.unknownFields) > 0:
			return r, nil, errors.New(strings.Join(r.unknownFields, "; "))
		case err != nil:
			return r, nil, apierr.Explain(err)
		default:
			return r.withResponseWarnings(got, a.API.Version), got.body, nil
		}
	}
}

// response is the apiserver's response to a successful request.
type response struct {
	body     []byte
	warnings []net.WarningHeader
}

// withResponseWarnings adds the response's warning headers, and a warning for each field that the apiserver did not store.
func (r request) withResponseWarnings(got response, server string) request {
	for _, warning := range got.warnings {
		r = r.withWarning("%s", warning.Text)
	}
	return r.withDroppedFieldWarnings(got.body, server)
}

func (a *Applier) sendOnce(ctx context.Context, resource cluster.Resource, r request, dryRun bool) (response, error) {
	if r.needsHandover() && dryRun {
		// A handover is a separate write, which a dry run cannot make. So send the predicted result of both writes instead.
		return a.patchPredicted(ctx, resource, r, true)
	}
	if r.needsHandover() {
		if err := a.transferOwnership(ctx, resource, r); err != nil {
			return response{}, err
		}
	}
	switch {
	case !r.overwrite:
		return a.serverSideApply(ctx, resource, r, dryRun)
	case r.live != nil:
		return a.patchPredicted(ctx, resource, r, dryRun)
	}
	got, err := a.create(ctx, resource, r, dryRun)
	if apierrors.IsAlreadyExists(err) && !dryRun {
		return a.patchPredicted(ctx, resource, r, false)
	}
	return got, err
}

func (a *Applier) serverSideApply(ctx context.Context, resource cluster.Resource, r request, dryRun bool) (response, error) {
	body, err := r.body()
	if err != nil {
		return response{}, err
	}
	// Server-side apply rejects unknown fields anyway. Field validation would only parse the body again, to find
	// duplicate keys.
	call := a.Cluster.Request(http.MethodPatch, resource, r.object.GetNamespace()).Name(r.object.GetName()).
		SetHeader("Content-Type", string(types.ApplyYAMLPatchType)).
		Param("force", "true").Param("fieldValidation", metav1.FieldValidationIgnore)
	return a.submit(ctx, r, call.Body(body), dryRun)
}

func (a *Applier) create(ctx context.Context, resource cluster.Resource, r request, dryRun bool) (response, error) {
	body, err := r.body()
	if err != nil {
		return response{}, err
	}
	call := a.Cluster.Request(http.MethodPost, resource, r.object.GetNamespace()).
		SetHeader("Content-Type", "application/json").Param("fieldValidation", r.fieldValidation())
	return a.submit(ctx, r, call.Body(body), dryRun)
}

// patchPredicted computes the result of the apply locally, and sends it as a JSON patch for the apiserver to default and validate.
func (a *Applier) patchPredicted(ctx context.Context, resource cluster.Resource, r request, dryRun bool) (got response, err error) {
	live := r.live
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if !dryRun {
			live, err = a.getObject(ctx, resource, r.want.id)
			if err != nil {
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
		got, err = a.submit(ctx, r, call.Body(body), dryRun)
		return err
	})
	return got, err
}

// replaceFields returns the patch that makes the map at parent equal to the map to, apart from the excepted keys.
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

// transferOwnership performs the request's handover by patching managedFields. It changes no field's value, and ignores
// a deleted object.
func (a *Applier) transferOwnership(ctx context.Context, resource cluster.Resource, r request) error {
	client := a.metadataClient(resource, r.live.GetNamespace())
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

// submit adds the options that all writes share to the call, and sends it.
func (a *Applier) submit(ctx context.Context, r request, call *rest.Request, dryRun bool) (response, error) {
	call.Param("fieldManager", r.handover.Manager).WarningHandlerWithContext(rest.NoWarnings{})
	if dryRun {
		call.Param("dryRun", metav1.DryRunAll)
	} else if !r.needsFullResponse() {
		call.SetHeader("Accept", metadataOnly)
	}
	result := call.Do(ctx)
	if err := result.Error(); err != nil {
		return response{}, err
	}
	body, err := result.Raw()
	return response{body, result.Warnings()}, err
}
