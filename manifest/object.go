// Package manifest defines the Kubernetes objects that flow from rendering to applying.
//
// An [Object] is decoded JSON together with the template that produced it, and [Parse] reads objects from YAML. An [ID]
// identifies an object in a cluster, and a [Target] is the Kind/name pattern with which users select objects. The
// methods in hook.go interpret Helm's hook annotations.
package manifest

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is a Kubernetes object, with the template that it came from.
type Object struct {
	unstructured.Unstructured

	// Source is the template's path, such as "app/templates/service.yaml". A live object has none.
	Source string
}

// New wraps decoded JSON as an Object.
func New(content map[string]any) *Object {
	return &Object{Unstructured: unstructured.Unstructured{Object: content}}
}

// ID returns the object's identity.
func (o *Object) ID() ID {
	gvk := o.GroupVersionKind()
	return ID{Group: gvk.Group, Kind: gvk.Kind, Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Clone returns a copy that shares nothing with o.
func (o *Object) Clone() *Object {
	return &Object{Unstructured: *o.DeepCopy(), Source: o.Source}
}

// Field returns the value at path, or nil. It is not a copy.
func (o *Object) Field(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return value
}

// Text returns the string at path, or "".
func (o *Object) Text(path ...string) string {
	text, _ := o.Field(path...).(string)
	return text
}

// Annotation returns the value of one annotation, or "".
func (o *Object) Annotation(key string) string {
	return o.Text("metadata", "annotations", key)
}

// As converts the object to its API type, such as appsv1.Deployment.
func As[T any](o *Object) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed)
}

// ID identifies an object in a cluster, in whichever API version it is written.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// GroupKind returns the object's type.
func (id ID) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

// String returns Kind/name, which is also a [Target] for the object.
func (id ID) String() string {
	return id.Kind + "/" + id.Name
}

// Compare orders IDs by kind, namespace and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(
		cmp.Compare(id.Kind, other.Kind),
		cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Namespace, other.Namespace),
		cmp.Compare(id.Name, other.Name),
	)
}
