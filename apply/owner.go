package apply

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/manifest"
)

// ReleaseLabel is on every applied object, so that one list or watch per kind finds them all. Its value
// is the release's name, except on a Namespace, which releases may share: there it is empty.
const ReleaseLabel = "topoform.io/release"

const (
	managerPrefix = "topoform/"

	helmNameAnnotation      = "meta.helm.sh/release-name"
	helmNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// deployers are the managers whose fields came from a manifest. Those of controllers, and of people
// editing by hand, stay theirs in an adoption.
var deployers = []string{
	"helm", "kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-last-applied", "kubectl-replace",
	fields.BeforeFirstApply, "argocd-controller", "helm-controller", "kustomize-controller",
}

// FieldManager names the manager under which a release's objects are applied.
func FieldManager(namespace, name string) string {
	return managerPrefix + namespace + "/" + name
}

// owner is a release, as the owner of objects.
type owner struct{ namespace, name string }

func (o owner) manager() string {
	return FieldManager(o.namespace, o.name)
}

func (o owner) labelValue(kind schema.GroupKind) string {
	if kind == kindNamespace {
		return ""
	}
	return o.name
}

func (o owner) label(object *manifest.Object) {
	_ = unstructured.SetNestedField(object.Object, o.labelValue(object.ID().GroupKind()), "metadata", "labels", ReleaseLabel) // See checkLabels.
}

func (o owner) selector(kind schema.GroupKind) string {
	if kind == kindNamespace {
		return ReleaseLabel
	}
	return ReleaseLabel + "=" + o.name
}

// owns reports whether the live object is the release's. A label can be copied with a manifest, so it proves nothing.
// Our field manager does, or else the UID. Only after a restore, which keeps neither, does the label have to do.
func (o owner) owns(live metav1.Object, entry Entry) bool {
	ours := func() *fieldpath.Set { return fields.OwnedBy(live.GetManagedFields(), o.manager()) }
	if helmRelease(live) != "" && !ours().Has(annotationPath(helmNameAnnotation)) {
		return false // Helm has taken it, and leaves other managers in place.
	}
	if o.manages(live) {
		return true
	}
	label, labelled := live.GetLabels()[ReleaseLabel]
	restored := entry.Restored && labelled && label == o.labelValue(entry.GroupKind())
	return entry.Role != Borrowed && (entry.UID == live.GetUID() || restored) && o.otherRelease(live) == ""
}

// manages reports whether the release has an entry in the object's managedFields.
func (o owner) manages(live metav1.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == o.manager() })
}

// inherits reports whether the live object is one that the adopted Helm release leaves to us.
func (o owner) inherits(live metav1.Object, entry Entry) bool {
	return entry.Role == Inherited && helmRelease(live) == o.namespace+"/"+o.name && o.otherRelease(live) == ""
}

// otherRelease gives namespace/name of another topoform release that applies the object, or "".
func (o owner) otherRelease(live metav1.Object) string {
	for _, entry := range live.GetManagedFields() {
		if release, found := strings.CutPrefix(entry.Manager, managerPrefix); found && entry.Manager != o.manager() {
			return release
		}
	}
	return ""
}

// helmRelease gives namespace/name of the Helm release that claims the object, or "".
func helmRelease(live metav1.Object) string {
	annotations := live.GetAnnotations()
	if annotations[helmNameAnnotation] == "" {
		return ""
	}
	return annotations[helmNamespaceAnnotation] + "/" + annotations[helmNameAnnotation]
}

// stranger says whose an object is that is not ours.
func (o owner) stranger(live metav1.Object) string {
	switch {
	case o.otherRelease(live) != "":
		return "topoform release " + o.otherRelease(live)
	case helmRelease(live) != "":
		return "Helm release " + helmRelease(live)
	case len(live.GetOwnerReferences()) > 0:
		return live.GetOwnerReferences()[0].Kind + "/" + live.GetOwnerReferences()[0].Name
	case firstManager(live) != "":
		return fmt.Sprintf("field manager %q", firstManager(live))
	default:
		return "someone else"
	}
}

func (o owner) refuseStrangers(id manifest.ID, live metav1.Object) error {
	return needsConsent(ToAdopt, id, "exists and belongs to %s", o.stranger(live))
}

// installedLoosely reports a CRD that a deployment tool made and no other release claims, as Helm leaves
// those of crds/.
func (o owner) installedLoosely(live metav1.Object) bool {
	return o.otherRelease(live) == "" && slices.Contains([]string{"", o.namespace + "/" + o.name}, helmRelease(live)) &&
		slices.Contains(deployers, firstManager(live))
}

// adoption takes an object's fields from whoever deployed it.
func (o owner) adoption(live metav1.Object) fields.Handover {
	handover := fields.NoHandover(o.manager())
	for _, entry := range live.GetManagedFields() {
		// A program that embeds Helm writes under its own name.
		embedsHelm := fields.Of(entry).Has(annotationPath(helmNameAnnotation)) && !strings.HasPrefix(entry.Manager, "kubectl-")
		if embedsHelm || slices.Contains(deployers, entry.Manager) || strings.HasPrefix(entry.Manager, managerPrefix) {
			handover.Predecessors = append(handover.Predecessors, entry.Manager)
		}
	}
	if helmRelease(live) != "" {
		handover.Take = fieldpath.NewSet(annotationPath(helmNameAnnotation), annotationPath(helmNamespaceAnnotation))
	}
	return handover
}

// firstManager is most likely the one that made the object.
func firstManager(live metav1.Object) string {
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource == "" && entry.Manager != "kube-apiserver" {
			return entry.Manager
		}
	}
	return ""
}

func annotationPath(key string) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "annotations", key)
}
