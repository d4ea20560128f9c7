package workload

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// scaleSubresource is the scale subresource of one version of a CRD.
type scaleSubresource struct {
	count, selector []string
	// defaultCount is the schema's default for the count, or nil.
	defaultCount any
}

// NeedsCRD reports whether only the object's CRD can tell if it runs pods.
func NeedsCRD(o *manifest.Object) bool {
	kind := o.ID().GroupKind()
	_, known := prometheusKindOf(kind)
	return !known && !kinds.BuiltIn(kind)
}

// scaleOf returns nil for a version that has no scale subresource.
func scaleOf(crd *manifest.Object, version string) *scaleSubresource {
	for _, item := range untyped.List(crd.Field("spec", "versions")) {
		v := manifest.New(untyped.Map(item))
		path := func(field string) []string { return strings.Split(v.Text("subresources", "scale", field), ".")[1:] }
		count := path("specReplicasPath")
		if v.Text("name") != version || len(count) == 0 {
			continue
		}
		schema := []string{"schema", "openAPIV3Schema"}
		for _, key := range count {
			schema = append(schema, "properties", key)
		}
		return &scaleSubresource{count, path("labelSelectorPath"), v.Field(append(schema, "default")...)}
	}
	return nil
}

// newScaled reads a custom resource that has a scale subresource. The subresource gives only a count, which may not
// even be a count of pods. More is known only if the resource is laid out like a Deployment.
func newScaled(o *manifest.Object, sub *scaleSubresource, namespace string, autoscaled bool) *Workload {
	w := &Workload{Object: o, Namespace: namespace, Replicas: 1, kind: o.GetKind(), Custom: true, Paths: Paths{Count: sub.count}}
	count, counted := o.Field(sub.count...).(int64)
	if !counted {
		count, counted = sub.defaultCount.(int64)
	}
	if counted {
		w.Replicas = max(int(count), 0)
	}
	w.MaxReplicas = w.Replicas

	template := []string{"spec", "template"}
	withPod := *w
	withPod.Paths = pathsBelow(template, sub.count)
	podErr := withPod.readPod() // An error only means that the template is not a pod template.
	switch {
	case !counted && !autoscaled:
		w.Unknown = "it leaves " + strings.Join(sub.count, ".") + " to its controller"
	case podErr == nil && len(withPod.Pod.Spec.Containers) > 0 && len(withPod.Pod.Labels) > 0:
		w = &withPod
		w.Selector = &metav1.LabelSelector{MatchLabels: w.Pod.Labels}
		if selected := sub.selectorLabels(o); len(selected) > 0 && matches(&metav1.LabelSelector{MatchLabels: selected}, w.Pod.Labels) {
			w.Selector.MatchLabels = selected
		}
		for _, claim := range untyped.List(o.Field("spec", "volumeClaimTemplates")) {
			w.claimTemplates = append(w.claimTemplates, manifest.New(untyped.Map(claim)).GetName())
		}
	default:
		w.Unknown = "it has a scale subresource, but no labelled pod template at spec.template"
		// If there is a template of something else, such as machines, the selector does not select pods.
		if selected := sub.selectorLabels(o); len(selected) > 0 && o.Field(template...) == nil {
			w.Pod.Labels = selected
			w.Selector = &metav1.LabelSelector{MatchLabels: selected}
		}
	}
	return w
}

// selectorLabels returns the labels that the resource's selector requires of its pods.
func (s *scaleSubresource) selectorLabels(o *manifest.Object) map[string]string {
	if len(s.selector) > 0 && s.selector[0] == "spec" {
		if set, err := labels.ConvertSelectorToLabelsMap(o.Text(s.selector...)); err == nil && len(set) > 0 {
			return set
		}
	}
	var selector metav1.LabelSelector
	if err := decodeKeys(o.Field("spec", "selector"), &selector, "matchLabels"); err != nil {
		return nil // A CRD may give this field any other shape.
	}
	return selector.MatchLabels
}

// readCustom returns a workload for each shard of a custom resource, or none if it does not run pods.
func (s *Set) readCustom(o *manifest.Object) ([]*Workload, error) {
	gvk, namespace := o.GroupVersionKind(), cmp.Or(o.GetNamespace(), s.namespace)
	if kind, known := prometheusKindOf(gvk.GroupKind()); known {
		return kind.read(o, namespace)
	}
	crd := s.crds[gvk.GroupKind()]
	if crd == nil || crd.Text("spec", "scope") == "Cluster" { // Its pods could be in any namespace.
		return nil, nil
	}
	sub := scaleOf(crd, gvk.Version)
	if sub == nil {
		return nil, nil
	}
	_, autoscaled := s.autoscalers[namespacedName{namespace, o.ID().String()}]
	return []*Workload{newScaled(o, sub, namespace, autoscaled)}, nil
}
