package apply

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	kindDeployment         = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	kindJob                = schema.GroupKind{Group: "batch", Kind: "Job"}
	kindNamespace          = schema.GroupKind{Kind: "Namespace"}
	kindPod                = schema.GroupKind{Kind: "Pod"}
	kindRoleBinding        = schema.GroupKind{Group: groupRBAC, Kind: "RoleBinding"}
	kindSecret             = schema.GroupKind{Kind: "Secret"}
	kindService            = schema.GroupKind{Kind: "Service"}
	kindStatefulSet        = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)
