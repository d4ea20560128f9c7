package kinds

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ResourcePolicyAnnotation is Helm's way for an object to outlast its release.
const ResourcePolicyAnnotation = "helm.sh/resource-policy"

// AsksToBeKept reports whether an object of any kind is never to be pruned.
func AsksToBeKept(object metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(object.GetAnnotations()[ResourcePolicyAnnotation]), "keep")
}
