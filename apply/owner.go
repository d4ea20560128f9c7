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

// ReleaseLabel is set on every applied object, so that one list or watch per kind finds them all. Its value is the
// release's name. On a Namespace it is empty, because releases may share a Namespace.
const ReleaseLabel = "topoform.io/release"

const (
	managerPrefix = "topoform/"

	helmNameAnnotation      = "meta.helm.sh/release-name"
	helmNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// deploymentToolManagers are the field managers whose fields came from a manifest. An adoption takes over their fields,
// and leaves those of controllers and of manual edits alone.
var deploymentToolManagers = []string{
	"helm", "kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-last-applied", "kubectl-replace",
	fields.BeforeFirstApply, "argocd-controller", "helm-controller", "kustomize-controller",
}

// FieldManager names the manager under which a release's objects are applied.
func FieldManager(namespace, name string) string {
	return managerPrefix + namespace + "/" + name
}

// owner identifies a release, and answers whether the release owns a live object.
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

func (o owner) addLabel(object *manifest.Object) {
	value := o.labelValue(object.ID().GroupKind())
	_ = unstructured.SetNestedField(object.Object, value, "metadata", "labels", ReleaseLabel) // checkLabels has ruled out an error.
}

func (o owner) selector(kind schema.GroupKind) string {
	if kind == kindNamespace {
		return ReleaseLabel
	}
	return ReleaseLabel + "=" + o.name
}

// owns reports whether the live object belongs to the release. The proof is the release's field manager or the recorded
// UID. The label proves nothing, because it can be copied with a manifest. It is only trusted after a restore from a
// backup, which keeps neither the field manager nor the UID.
func (o owner) owns(live metav1.Object, entry Entry) bool {
	ours := func() *fieldpath.Set { return fields.OwnedBy(live.GetManagedFields(), o.manager()) }
	if helmRelease(live) != "" && !ours().Has(annotationPath(helmNameAnnotation)) {
		return false // Helm has adopted the object. It does not remove our entry from managedFields when it does so.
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

// inherits reports whether the live object still belongs to the Helm release that is being adopted.
func (o owner) inherits(live metav1.Object, entry Entry) bool {
	return entry.Role == Inherited && helmRelease(live) == o.namespace+"/"+o.name && o.otherRelease(live) == ""
}

// otherRelease returns namespace/name of another topoform release that applies the object, or "".
func (o owner) otherRelease(live metav1.Object) string {
	for _, entry := range live.GetManagedFields() {
		if release, found := strings.CutPrefix(entry.Manager, managerPrefix); found && entry.Manager != o.manager() {
			return release
		}
	}
	return ""
}

// helmRelease returns namespace/name of the Helm release that owns the object, or "".
func helmRelease(live metav1.Object) string {
	annotations := live.GetAnnotations()
	if annotations[helmNameAnnotation] == "" {
		return ""
	}
	return annotations[helmNamespaceAnnotation] + "/" + annotations[helmNameAnnotation]
}

// describeOtherOwner names the owner of an object that does not belong to this release, for use in messages.
func (o owner) describeOtherOwner(live metav1.Object) string {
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

func (o owner) foreignOwnerError(id manifest.ID, live metav1.Object) error {
	return needsConsent(ToAdopt, id, "exists and belongs to %s", o.describeOtherOwner(live))
}

// isUnclaimedCRD reports whether a deployment tool created the CRD and no other release owns it. That is the state in
// which Helm leaves the CRDs of a crds/ directory.
func (o owner) isUnclaimedCRD(live metav1.Object) bool {
	return o.otherRelease(live) == "" && slices.Contains([]string{"", o.namespace + "/" + o.name}, helmRelease(live)) &&
		slices.Contains(deploymentToolManagers, firstManager(live))
}

// adoptionHandover returns the handover that takes an object's fields over from the tools that deployed it.
func (o owner) adoptionHandover(live metav1.Object) fields.Handover {
	handover := fields.NoHandover(o.manager())
	for _, entry := range live.GetManagedFields() {
		// A program that embeds Helm has its own manager name, but it owns Helm's annotation.
		embedsHelm := fields.Decode(entry).Has(annotationPath(helmNameAnnotation)) && !strings.HasPrefix(entry.Manager, "kubectl-")
		if embedsHelm || slices.Contains(deploymentToolManagers, entry.Manager) || strings.HasPrefix(entry.Manager, managerPrefix) {
			handover.Predecessors = append(handover.Predecessors, entry.Manager)
		}
	}
	if helmRelease(live) != "" {
		handover.Take = fieldpath.NewSet(annotationPath(helmNameAnnotation), annotationPath(helmNamespaceAnnotation))
	}
	return handover
}

// firstManager returns the field manager that most likely created the object.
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
