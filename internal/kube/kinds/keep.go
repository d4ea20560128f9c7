package kinds

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ResourcePolicyAnnotation is the annotation with which Helm charts protect an object from deletion.
const ResourcePolicyAnnotation = "helm.sh/resource-policy"

// AsksToBeKept reports whether an object has the resource policy "keep".
func AsksToBeKept(object metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(object.GetAnnotations()[ResourcePolicyAnnotation]), "keep")
}
