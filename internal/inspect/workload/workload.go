// Package workload reads rendered objects as the scheduler and the disruption controller will see them. The rules of
// check and fit share this view, so that fit mends exactly what check reports.
//
// Start at [ReadAll], which returns a [Set] of each [Workload] and [Budget] in a release. Besides the built-in kinds it
// reads the custom resources that run pods: those with a scale subresource (custom.go), and those of the Prometheus
// Operator (prometheus.go). placement.go and zone.go answer where a workload's pods can run.
package workload

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// Workload is an object that runs pods, or one shard of such an object.
type Workload struct {
	*manifest.Object

	Namespace string
	// Pod has only the fields that decide where a pod may run and whether it may be evicted.
	Pod      corev1.Pod
	Selector *metav1.LabelSelector
	Strategy appsv1.DeploymentStrategy
	// Under an autoscaler, Replicas is its minimum and MaxReplicas its maximum. Otherwise they are equal.
	Replicas, MaxReplicas int
	Autoscaled            bool

	Paths Paths
	// Custom is set for a custom resource.
	Custom bool
	// Unknown says why the pod spec of a custom resource cannot be known, or is empty. Pod then has at most labels.
	Unknown string

	// kind is the object's kind, or DaemonSet for a custom resource that runs as a DaemonSet.
	kind string
	// runsAsStatefulSet is set for a custom resource whose operator creates a StatefulSet.
	runsAsStatefulSet bool
	claimTemplates    []string
}

// Paths are the paths in a workload's object of its replica count, and of its pods' metadata and spec. The last two are
// nil if the pods are unknown.
type Paths struct{ Count, Metadata, Spec []string }

func pathsBelow(template, count []string) Paths {
	return Paths{count, slices.Concat(template, []string{"metadata"}), slices.Concat(template, []string{"spec"})}
}

// TemplatePath returns the path of a built-in object's pod template, which for a Pod is the object itself.
func TemplatePath(o *manifest.Object) (path []string, found bool) {
	switch o.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "ReplicationController", "Job.batch":
		return []string{"spec", "template"}, true
	case "CronJob.batch":
		return []string{"spec", "jobTemplate", "spec", "template"}, true
	case "Pod":
		return nil, true
	}
	return nil, false
}

// Is reports whether the workload is of one of the kinds.
func (w *Workload) Is(kinds ...string) bool {
	return slices.Contains(kinds, w.kind)
}

// Replicated reports whether a controller keeps a fixed number of the pods running.
func (w *Workload) Replicated() bool {
	return w.Is("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController") || w.Custom && !w.Is("DaemonSet")
}

// RunsAsStatefulSet reports whether the workload is a StatefulSet, or its operator is known to create one.
func (w *Workload) RunsAsStatefulSet() bool { return w.Is("StatefulSet") || w.runsAsStatefulSet }

// Stateless reports whether the pods are interchangeable.
func (w *Workload) Stateless() bool {
	return w.Replicated() && w.Unknown == "" && !w.RunsAsStatefulSet() && !w.OwnsVolumes() && len(w.Claims()) == 0
}

// hasKnownLabels reports whether a selector can be tested against the pods.
func (w *Workload) hasKnownLabels() bool { return w.Unknown == "" || len(w.Pod.Labels) > 0 }

// OwnsVolumes reports whether each replica has its own volumes, which tie it to the zone where they were created.
func (w *Workload) OwnsVolumes() bool { return len(w.claimTemplates) > 0 }

// Claims returns the names of the PersistentVolumeClaims that all replicas mount.
func (w *Workload) Claims() []string {
	var names []string
	for _, volume := range w.Volumes() {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}

// Volumes returns the pods' volumes, except those that a claim template overrides.
func (w *Workload) Volumes() []corev1.Volume {
	return slices.DeleteFunc(slices.Clone(w.Pod.Spec.Volumes), func(v corev1.Volume) bool {
		return slices.Contains(w.claimTemplates, v.Name)
	})
}

// SelectorFields returns a copy of the selector, to be written into an object.
func (w *Workload) SelectorFields() any {
	if !w.Custom {
		return runtime.DeepCopyJSONValue(w.Field("spec", "selector"))
	}
	fields := map[string]any{}
	for key, value := range w.Selector.MatchLabels {
		fields[key] = value
	}
	return map[string]any{"matchLabels": fields}
}

// AsPod returns a Pod with the workload's whole pod spec. The spec is shared with the object, and not copied.
func (w *Workload) AsPod() *manifest.Object {
	pod := manifest.New(map[string]any{"apiVersion": "v1", "kind": "Pod"})
	if w.Paths.Spec != nil {
		pod.Object["spec"] = w.Field(w.Paths.Spec...)
	}
	return pod
}

func newWorkload(o *manifest.Object, template []string, namespace string) (*Workload, error) {
	var spec struct {
		Replicas *int                      `json:"replicas"`
		Selector *metav1.LabelSelector     `json:"selector"`
		Strategy appsv1.DeploymentStrategy `json:"strategy"`
		Claims   []struct {
			Metadata struct {
				Name string `json:"name"`
			} `json:"metadata"`
		} `json:"volumeClaimTemplates"`
	}
	w := &Workload{Object: o, Namespace: namespace, Replicas: 1, kind: o.GetKind(), Paths: pathsBelow(template, []string{"spec", "replicas"})}
	err := errors.Join(decodeKeys(o.Field("spec"), &spec, "replicas", "selector", "strategy", "volumeClaimTemplates"), w.readPod())
	if spec.Replicas != nil {
		w.Replicas = *spec.Replicas
	}
	w.MaxReplicas = w.Replicas
	w.Selector = spec.Selector
	w.Strategy = spec.Strategy
	for _, claim := range spec.Claims {
		w.claimTemplates = append(w.claimTemplates, claim.Metadata.Name)
	}
	return w, err
}

func (w *Workload) readPod() error {
	pod := untyped.Map(w.Field(w.Paths.Spec...))
	err := errors.Join(
		decodeKeys(w.Field(w.Paths.Metadata...), &w.Pod.ObjectMeta, "labels", "annotations"),
		decodeKeys(pod, &w.Pod.Spec, "affinity", "hostNetwork", "nodeSelector", "tolerations", "topologySpreadConstraints", "volumes"),
	)
	containers := untyped.List(pod["containers"])
	w.Pod.Spec.Containers = make([]corev1.Container, len(containers))
	for i, container := range containers {
		err = cmp.Or(err, decodeKeys(container, &w.Pod.Spec.Containers[i], "ports"))
	}
	return err
}

// decodeKeys decodes only the given keys of a map, so that a fault elsewhere in the object is left for validation to
// report.
func decodeKeys[T any](value any, into *T, keys ...string) error {
	all, _ := value.(map[string]any)
	picked := maps.Clone(all)
	maps.DeleteFunc(picked, func(key string, _ any) bool { return !slices.Contains(keys, key) })
	if len(picked) == 0 || runtime.DefaultUnstructuredConverter.FromUnstructured(picked, into) == nil {
		return nil
	}
	// Decode again through JSON, which is slower but names the wrong field in its error.
	data, err := json.Marshal(picked)
	if err != nil {
		return fmt.Errorf("reading %v: %w", keys, err)
	}
	return json.Unmarshal(data, into)
}
