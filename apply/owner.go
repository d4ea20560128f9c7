package apply

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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

// FieldManager names the manager under which a release's objects are applied.
func FieldManager(namespace, name string) string {
	return managerPrefix + namespace + "/" + name
}

func (a *Applier) label(object *manifest.Object) {
	release := a.Name
	if object.ID().GroupKind() == kindNamespace {
		release = ""
	}
	_ = unstructured.SetNestedField(object.Object, release, "metadata", "labels", ReleaseLabel) // See checkLabels.
}

// owns reports whether the live object is the release's. A label can be copied with a manifest, so it
// proves nothing. Our field manager does, or else the UID, where someone has replaced all our fields.
func (a *Applier) owns(live metav1.Object, entry Entry) bool {
	if helmRelease(live) != "" && !fieldsOwnedBy(live.GetManagedFields(), a.manager()).Has(annotationPath(helmNameAnnotation)) {
		return false // Helm has taken it, and leaves other managers in place.
	}
	if slices.Contains(releaseManagers(live), a.manager()) {
		return true
	}
	return entry.Role != Borrowed && entry.UID == live.GetUID() && a.otherRelease(live) == ""
}

// inherits reports whether the live object is one that the adopted Helm release leaves to us.
func (a *Applier) inherits(live metav1.Object, entry Entry) bool {
	return entry.Role == Inherited && helmRelease(live) == a.Namespace+"/"+a.Name && a.otherRelease(live) == ""
}

func releaseManagers(live metav1.Object) []string {
	var managers []string
	for _, entry := range live.GetManagedFields() {
		if strings.HasPrefix(entry.Manager, managerPrefix) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// otherRelease gives namespace/name of another topoform release that applies the object, or "".
func (a *Applier) otherRelease(live metav1.Object) string {
	for _, manager := range releaseManagers(live) {
		if manager != a.manager() {
			return strings.TrimPrefix(manager, managerPrefix)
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

// owner says whose an object is that is not ours.
func (a *Applier) owner(live metav1.Object) string {
	switch {
	case a.otherRelease(live) != "":
		return "topoform release " + a.otherRelease(live)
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

// claimObject decides whether the release may write to an object that exists. It reports false for a
// CRD that is merely borrowed.
func (p *planner) claimObject(s *step) (bool, error) {
	shared := s.GroupKind() == kindNamespace && p.otherRelease(s.meta) != ""
	switch {
	case p.owns(s.meta, s.was) || shared:
		return true, nil
	case s.want.fromCRDs && (!p.Adopt || !p.installedLoosely(s.meta)):
		s.borrow("it belongs to " + p.owner(s.meta))
		return false, nil
	case p.Adopt || p.inherits(s.meta, s.was):
		s.handover, s.lenient = adoption(s.meta), true
		s.Note = "adopted from " + p.owner(s.meta)
		return true, nil
	default:
		return false, fmt.Errorf("exists and belongs to %s: pass --adopt to take it over", p.owner(s.meta))
	}
}

// installedLoosely reports a CRD that a deployment tool made and no other release claims, as Helm leaves
// those of crds/.
func (a *Applier) installedLoosely(live metav1.Object) bool {
	return a.otherRelease(live) == "" && slices.Contains([]string{"", a.Namespace + "/" + a.Name}, helmRelease(live)) &&
		slices.Contains(deployers, firstManager(live))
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
