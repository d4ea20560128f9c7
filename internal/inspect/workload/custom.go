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

// scale is the scale subresource of one version of a CRD.
type scale struct {
	count, selector []string
	// byDefault is the schema's default for the count, or nil.
	byDefault any
}

// NeedsCRD reports whether it takes its CRD to tell if an object stands for pods.
func NeedsCRD(o *manifest.Object) bool {
	kind := o.ID().GroupKind()
	_, known := operatedKind(kind)
	return !known && !kinds.BuiltIn(kind)
}

// scaleOf returns nil for a version that has no scale subresource.
func scaleOf(crd *manifest.Object, version string) *scale {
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
		return &scale{count, path("labelSelectorPath"), v.Field(append(schema, "default")...)}
	}
	return nil
}

// newScaled reads a resource that has a scale subresource. That gives only a count, which need not even be one of
// pods. The rest is known as far as the resource is laid out like a Deployment.
func newScaled(o *manifest.Object, sub *scale, namespace string, autoscaled bool) *Workload {
	w := &Workload{Object: o, Namespace: namespace, Replicas: 1, kind: o.GetKind(), Custom: true, Paths: Paths{Count: sub.count}}
	count, counted := o.Field(sub.count...).(int64)
	if !counted {
		count, counted = sub.byDefault.(int64)
	}
	if counted {
		w.Replicas = max(int(count), 0)
	}
	w.MaxReplicas = w.Replicas

	template := []string{"spec", "template"}
	withPod := *w
	withPod.Paths = pathsBelow(template, sub.count)
	unlikePod := withPod.readPod() // Its CRD may give the template's fields other shapes than a pod's.
	switch {
	case !counted && !autoscaled:
		w.Unknown = "it leaves " + strings.Join(sub.count, ".") + " to its controller"
	case unlikePod == nil && len(withPod.Pod.Spec.Containers) > 0 && len(withPod.Pod.Labels) > 0:
		w = &withPod
		w.Selector = &metav1.LabelSelector{MatchLabels: w.Pod.Labels}
		if selected := sub.selected(o); len(selected) > 0 && matches(&metav1.LabelSelector{MatchLabels: selected}, w.Pod.Labels) {
			w.Selector.MatchLabels = selected
		}
		for _, claim := range untyped.List(o.Field("spec", "volumeClaimTemplates")) {
			w.claimTemplates = append(w.claimTemplates, manifest.New(untyped.Map(claim)).GetName())
		}
	default:
		w.Unknown = "it has a scale subresource, but no labelled pod template at spec.template"
		// The selector beside a template of something else, such as machines, is not one of pods.
		if selected := sub.selected(o); len(selected) > 0 && o.Field(template...) == nil {
			w.Pod.Labels, w.Selector = selected, &metav1.LabelSelector{MatchLabels: selected}
		}
	}
	return w
}

// selected returns the labels that the resource's own selector says that its pods have.
func (s *scale) selected(o *manifest.Object) map[string]string {
	if len(s.selector) > 0 && s.selector[0] == "spec" {
		if set, err := labels.ConvertSelectorToLabelsMap(o.Text(s.selector...)); err == nil && len(set) > 0 {
			return set
		}
	}
	var selector metav1.LabelSelector
	if err := decode(o.Field("spec", "selector"), &selector, "matchLabels"); err != nil {
		return nil // Its CRD may give the field any other shape.
	}
	return selector.MatchLabels
}

// readCustom returns none for a resource that does not stand for pods, and one for each shard of another.
func (s *Set) readCustom(o *manifest.Object) ([]*Workload, error) {
	gvk, namespace := o.GroupVersionKind(), cmp.Or(o.GetNamespace(), s.namespace)
	if kind, known := operatedKind(gvk.GroupKind()); known {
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
	_, autoscaled := s.scalers[namespaced{namespace, o.ID().String()}]
	return []*Workload{newScaled(o, sub, namespace, autoscaled)}, nil
}
