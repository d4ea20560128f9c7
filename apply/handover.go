package apply

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// ignoredManager holds the fields that a release has given up, until someone else sets them.
const ignoredManager = "topoform-ignored"

// handover is a change of owners ahead of an apply. An apply removes exactly the fields that its manager
// owned and no longer sends, so taking a field lets the apply remove it, and giving one up spares it.
// client-go's csaupgrade does this for whole managers of client-side updates only.
type handover struct {
	// adopt takes every field of the predecessors, which deployed the object before.
	adopt        bool
	predecessors []string
	take, give   *fieldpath.Set
}

func noHandover() handover {
	return handover{take: fieldpath.NewSet(), give: fieldpath.NewSet()}
}

// deployers are the managers whose fields came from a manifest. Those of controllers, and of people
// editing by hand, stay theirs.
var deployers = []string{
	"helm", "kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-last-applied", "kubectl-replace",
	"before-first-apply", "argocd-controller", "helm-controller", "kustomize-controller",
}

func adoption(live metav1.Object) handover {
	h := noHandover()
	h.adopt = true
	for _, entry := range live.GetManagedFields() {
		// A program that embeds Helm writes under its own name.
		embedsHelm := fieldsOf(entry).Has(annotationPath(helmNameAnnotation)) && !strings.HasPrefix(entry.Manager, "kubectl-")
		if embedsHelm || slices.Contains(deployers, entry.Manager) || strings.HasPrefix(entry.Manager, managerPrefix) {
			h.predecessors = append(h.predecessors, entry.Manager)
		}
	}
	if helmRelease(live) != "" {
		h.take = fieldpath.NewSet(annotationPath(helmNameAnnotation), annotationPath(helmNamespaceAnnotation))
	}
	return h
}

func annotationPath(key string) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "annotations", key)
}

func (h handover) absorbs(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager || entry.Subresource == "" && slices.Contains(h.predecessors, entry.Manager)
}

func (h handover) needed(live metav1.Object, manager string) bool {
	return !h.take.Empty() || !h.give.Empty() ||
		slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			applied := entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply
			return h.absorbs(entry, manager) && !applied
		})
}

// fields returns what the manager owns after the handover.
func (h handover) fields(live metav1.Object, manager string) *fieldpath.Set {
	ours := h.take
	for _, entry := range live.GetManagedFields() {
		if h.absorbs(entry, manager) {
			ours = ours.Union(fieldsOf(entry))
		}
	}
	// Keys that were applied as stringData live in data.
	for key := range ours.WithPrefix(fieldpath.FieldNameElement("stringData")).Members.All() {
		ours = ours.Union(fieldpath.NewSet(fieldpath.Path{fieldpath.FieldNameElement("data"), key}))
	}
	return ours.Difference(h.give)
}

// entries returns the object's managedFields after the handover.
func (h handover) entries(live metav1.Object, manager, apiVersion string) []metav1.ManagedFieldsEntry {
	var entries []metav1.ManagedFieldsEntry
	add := func(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) {
		if encoded, err := fields.ToJSON(); err == nil && !fields.Empty() {
			entry.FieldsType, entry.FieldsV1 = "FieldsV1", metav1.NewFieldsV1(string(encoded))
			entries = append(entries, entry)
		}
	}
	given := h.give
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == ignoredManager {
			given = given.Union(fieldsOf(entry))
		} else if !h.absorbs(entry, manager) {
			add(entry, fieldsOf(entry).RecursiveDifference(h.take))
		}
	}
	entry := metav1.ManagedFieldsEntry{Operation: metav1.ManagedFieldsOperationApply, APIVersion: apiVersion}
	entry.Manager = manager
	add(entry, h.fields(live, manager))
	entry.Manager = ignoredManager
	add(entry, given)
	return entries
}

// handOver carries out the step's handover, which changes no field's value.
func (a *Applier) handOver(ctx context.Context, s *step) error {
	if s.live == nil || !s.handover.needed(s.live, a.manager()) {
		return nil
	}
	client := a.metadata(s.resource, s.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := client.Get(ctx, s.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		patch, err := json.Marshal([]operation{
			{Op: "add", Path: "/metadata/managedFields", Value: s.handover.entries(live, a.manager(), s.object.GetAPIVersion())},
			{Op: "replace", Path: "/metadata/resourceVersion", Value: live.ResourceVersion},
		})
		if err != nil {
			return err
		}
		_, err = client.Patch(ctx, s.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: a.manager()})
		return err
	})
}
