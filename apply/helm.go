package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/topoform/topoform/apply/internal/fields"
)

const (
	helmManager    = "helm"
	managedByLabel = "app.kubernetes.io/managed-by"
)

// GiveToHelm transfers the inventory's objects to a Helm release of the same name. It changes only their metadata. It
// skips objects that this release no longer owns, so it is safe to repeat.
func (a *Applier) GiveToHelm(ctx context.Context, inventory Inventory) error {
	return forEach(ctx, inventory, func(entry Entry) error {
		if a.API.Unavailable(entry.Group) {
			return fmt.Errorf("%s: its API is not answering; try again when it is", entry.ID)
		}
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return a.giveToHelm(ctx, entry) })
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s: %w", entry.ID, a.maskError(err))
		}
		return nil
	})
}

func (a *Applier) giveToHelm(ctx context.Context, entry Entry) error {
	resource, served := a.resourceFor(entry)
	if !served {
		return nil
	}
	client := a.metadataClient(resource, entry.Namespace)
	live, err := client.Get(ctx, entry.Name, metav1.GetOptions{})
	if err != nil || !a.owner().owns(live, entry) {
		return err
	}

	labels, annotations := map[string]*string{}, map[string]string{}
	if a.owner().otherRelease(live) == "" {
		labels[ReleaseLabel] = nil
	}
	if entry.Role == Applied { // Helm refuses to manage an object without this label and these annotations.
		labels[managedByLabel] = new("Helm")
		annotations[helmNameAnnotation], annotations[helmNamespaceAnnotation] = a.Name, a.Namespace
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": live.ResourceVersion,
		"labels":          labels,
		"annotations":     annotations,
		"managedFields":   a.managedFieldsForHelm(live, resource.GroupVersion().String()),
	}})
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, entry.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: helmManager})
	return err
}

// managedFieldsForHelm returns the object's managedFields with the release's fields assigned to Helm. Otherwise Helm 4
// would get a conflict for every field that it changes, and could not remove any field.
func (a *Applier) managedFieldsForHelm(live metav1.Object, apiVersion string) []metav1.ManagedFieldsEntry {
	handed := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == a.owner().manager() || entry.Manager == helmManager && entry.Operation == metav1.ManagedFieldsOperationApply
	}
	handedOver, _ := fields.All(filter(live.GetManagedFields(), handed)).ToJSON() // It was read from JSON.
	return append(slices.DeleteFunc(slices.Clone(live.GetManagedFields()), handed), metav1.ManagedFieldsEntry{
		Manager: helmManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion,
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(handedOver)),
	})
}
