package apply

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	groupAdmission = "admissionregistration.k8s.io"
	groupRBAC      = "rbac.authorization.k8s.io"
)

var (
	kindAPIService         = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	kindClaim              = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	kindClusterRole        = schema.GroupKind{Group: groupRBAC, Kind: "ClusterRole"}
	kindClusterRoleBinding = schema.GroupKind{Group: groupRBAC, Kind: "ClusterRoleBinding"}
	kindCRD                = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	kindDeployment         = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	kindJob                = schema.GroupKind{Group: "batch", Kind: "Job"}
	kindNamespace          = schema.GroupKind{Kind: "Namespace"}
	kindPod                = schema.GroupKind{Kind: "Pod"}
	kindRoleBinding        = schema.GroupKind{Group: groupRBAC, Kind: "RoleBinding"}
	kindSecret             = schema.GroupKind{Kind: "Secret"}
	kindService            = schema.GroupKind{Kind: "Service"}
	kindStatefulSet        = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	kindVolume             = schema.GroupKind{Kind: "PersistentVolume"}
)

// builtIn tells Kubernetes' own kinds from custom resources.
func builtIn(kind schema.GroupKind) bool {
	return kind == kindCRD || kind == kindAPIService || scheme.Scheme.IsGroupRegistered(kind.Group)
}

// holdsData reports whether deleting an object of this kind destroys data that no chart can bring back.
func holdsData(kind schema.GroupKind) bool {
	return kind == kindCRD || kind == kindNamespace || kind == kindClaim || kind == kindVolume
}
