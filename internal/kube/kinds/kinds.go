// Package kinds classifies Kubernetes kinds: built-in or custom, cluster-scoped or namespaced, and whether they hold
// data. Applying, checking and deriving RBAC rules share it so that they agree.
package kinds

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/topoform/topoform/manifest"
)

// CRD is the kind of a CustomResourceDefinition.
var CRD = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// BuiltIn reports whether a kind is part of Kubernetes itself, as opposed to a custom resource.
func BuiltIn(kind schema.GroupKind) bool {
	return kind.Group == CRD.Group || kind.Group == "apiregistration.k8s.io" || scheme.Scheme.IsGroupRegistered(kind.Group)
}

// HoldsData reports whether deleting an object of this kind destroys data that no chart can bring back.
func HoldsData(kind schema.GroupKind) bool {
	return kind == CRD || kind.Group == "" && (kind.Kind == "Namespace" || kind.Kind == "PersistentVolumeClaim" || kind.Kind == "PersistentVolume")
}

// DefinedBy returns the kind that a CRD defines.
func DefinedBy(crd *manifest.Object) schema.GroupKind {
	return schema.GroupKind{Group: crd.Text("spec", "group"), Kind: crd.Text("spec", "names", "kind")}
}
