package check

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"
)

// DefaultAPIs lists what an apiserver of that version serves by default, as discovery would. Offline, Helm
// has no kinds and long-removed betas, so charts that ask would be blamed for an API they'd never pick.
func DefaultAPIs(kubeVersion string) []string {
	release, err := version.ParseGeneric(kubeVersion)
	if err != nil {
		return nil // rendering reports it
	}
	const betasOffFrom = 24
	minor := int(release.Minor())
	apis := []string{
		"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1/CustomResourceDefinition",
		"apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService",
	}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		typed, _ := scheme.Scheme.New(gvk) // it has just listed the type
		life, _ := lifecycleOf(gvk)
		_, isResource := typed.(metav1.Object)
		off := strings.Contains(gvk.Version, "alpha") || strings.Contains(gvk.Version, "beta") && life.introduced >= betasOffFrom
		if isResource && !off && life.introduced <= minor && (life.removed == 0 || minor < life.removed) {
			apis = append(apis, gvk.GroupVersion().String(), gvk.GroupVersion().String()+"/"+gvk.Kind)
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

// lifecycle holds minor versions of Kubernetes 1. Zero is unknown or never.
type lifecycle struct {
	introduced, removed int
	replacement         string
}

func lifecycleOf(gvk schema.GroupVersionKind) (life lifecycle, known bool) {
	// The client library has dropped these types, or never had them.
	switch api := gvk.GroupVersion().String(); {
	case api == "policy/v1beta1" && gvk.Kind == "PodSecurityPolicy":
		return lifecycle{removed: 25, replacement: "Pod Security Admission"}, true
	case api == "autoscaling/v2beta1":
		return lifecycle{removed: 25, replacement: "autoscaling/v2"}, true
	case api == "autoscaling/v2beta2":
		return lifecycle{removed: 26, replacement: "autoscaling/v2"}, true
	case api == "apiextensions.k8s.io/v1beta1", api == "apiregistration.k8s.io/v1beta1":
		return lifecycle{removed: 22, replacement: gvk.Group + "/v1"}, true
	case gvk.Group == "apiextensions.k8s.io":
		return lifecycle{}, true
	}
	typed, err := scheme.Scheme.New(gvk)
	if err != nil {
		return lifecycle{}, false
	}
	if t, ok := typed.(interface{ APILifecycleIntroduced() (int, int) }); ok {
		_, life.introduced = t.APILifecycleIntroduced()
	}
	if t, ok := typed.(interface{ APILifecycleRemoved() (int, int) }); ok {
		_, life.removed = t.APILifecycleRemoved()
	}
	if t, ok := typed.(interface {
		APILifecycleReplacement() schema.GroupVersionKind
	}); ok {
		life.replacement = t.APILifecycleReplacement().GroupVersion().String()
	}
	return life, true
}
