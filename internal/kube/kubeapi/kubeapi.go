// Package kubeapi knows which built-in APIs and fields each Kubernetes release has. It sends no requests.
//
// [Defaults] and [LifecycleOf] describe APIs, based on client-go's types. [Kind] and [FieldName.Path] describe fields,
// based on fields.txt, which hack/fields generates. Where a feature gate decides whether a cluster keeps a field,
// [NewProbe] builds an object whose dry run finds out.
package kubeapi

import (
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"
)

// Defaults lists the APIs that an apiserver of that version serves by default, in the form that discovery gives. Helm's
// offline list has no kinds and includes long-removed betas, which makes charts pick APIs that they never would on a
// cluster.
func Defaults(kubeVersion string) []string {
	release, err := version.ParseGeneric(kubeVersion)
	if err != nil {
		return nil // Rendering reports the invalid version.
	}
	const betasOffFrom = 24
	minor := int(release.Minor())
	apis := []string{
		"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1/CustomResourceDefinition",
		"apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService",
	}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		typed, _ := scheme.Scheme.New(gvk) // The scheme has just listed the type.
		life, _ := LifecycleOf(gvk)
		_, isResource := typed.(metav1.Object)
		off := strings.Contains(gvk.Version, "alpha") || strings.Contains(gvk.Version, "beta") && life.Introduced >= betasOffFrom
		if isResource && !off && life.includes(minor) {
			apis = append(apis, gvk.GroupVersion().String(), gvk.GroupVersion().String()+"/"+gvk.Kind)
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

// AreDiscovered reports whether a list of APIs came from a cluster's discovery. A handwritten list names a few group
// versions, while a discovered list also has all the kinds.
func AreDiscovered(apis []string) bool { return slices.Contains(apis, "v1/Pod") }

// Moved returns the APIs that a cluster would serve after moving from one Kubernetes version to another. Its custom
// resources are kept, and so are the built-in APIs that it has enabled or disabled.
func Moved(apis []string, from, to *version.Version) []string {
	if !AreDiscovered(apis) || from.Minor() == to.Minor() {
		return apis
	}
	moved := sets.New(Defaults(to.String())...).Delete(Defaults(from.String())...).Insert(apis...)
	emptied, inUse := sets.New[string](), sets.New[string]()
	for api := range moved {
		groupVersion, kind := path.Split(api)
		groupVersion = strings.TrimSuffix(groupVersion, "/")
		life, isBuiltIn := LifecycleOf(schema.FromAPIVersionAndKind(groupVersion, kind))
		if isBuiltIn && !life.includes(int(to.Minor())) {
			moved.Delete(api)
			emptied.Insert(groupVersion)
		} else {
			inUse.Insert(groupVersion)
		}
	}
	return sets.List(moved.Difference(emptied.Difference(inUse)))
}

// Lifecycle holds the minor versions of Kubernetes 1 in which an API was introduced and removed. Zero means unknown or
// never.
type Lifecycle struct {
	Introduced, Removed int
	Replacement         string
}

func (l Lifecycle) includes(minor int) bool {
	return l.Introduced <= minor && (l.Removed == 0 || minor < l.Removed)
}

// LifecycleOf returns the lifecycle of a built-in API. known is false for any other kind.
func LifecycleOf(gvk schema.GroupVersionKind) (life Lifecycle, known bool) {
	// The client library has dropped these types, or never had them.
	switch api := gvk.GroupVersion().String(); {
	case api == "policy/v1beta1" && gvk.Kind == "PodSecurityPolicy":
		return Lifecycle{Removed: 25, Replacement: "Pod Security Admission"}, true
	case api == "autoscaling/v2beta1":
		return Lifecycle{Removed: 25, Replacement: "autoscaling/v2"}, true
	case api == "autoscaling/v2beta2":
		return Lifecycle{Removed: 26, Replacement: "autoscaling/v2"}, true
	case api == "apiextensions.k8s.io/v1beta1", api == "apiregistration.k8s.io/v1beta1":
		return Lifecycle{Removed: 22, Replacement: gvk.Group + "/v1"}, true
	case gvk.Group == "apiextensions.k8s.io":
		return Lifecycle{}, true
	}
	typed, err := scheme.Scheme.New(gvk)
	if err != nil {
		return Lifecycle{}, false
	}
	if t, ok := typed.(interface{ APILifecycleIntroduced() (int, int) }); ok {
		_, life.Introduced = t.APILifecycleIntroduced()
	}
	if t, ok := typed.(interface{ APILifecycleRemoved() (int, int) }); ok {
		_, life.Removed = t.APILifecycleRemoved()
	}
	if t, ok := typed.(interface {
		APILifecycleReplacement() schema.GroupVersionKind
	}); ok {
		life.Replacement = t.APILifecycleReplacement().GroupVersion().String()
	}
	return life, true
}
