// Package workload reads rendered objects as the scheduler and the disruption controller will see them.
// It gives checks and fitting one view, so that what one flags the other mends.
//
// Beside the built-in kinds it reads the custom resources that stand for pods: those with a scale subresource, and
// Prometheus Operator's.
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

// Workload is an object that runs pods, or one shard of it.
type Workload struct {
	*manifest.Object

	Namespace string
	// Pod has only the fields that decide where a pod may run and whether it may be evicted.
	Pod      corev1.Pod
	Selector *metav1.LabelSelector
	Strategy appsv1.DeploymentStrategy
	// Replicas and MaxReplicas differ under an autoscaler.
	Replicas, MaxReplicas int
	Autoscaled            bool

	Paths Paths
	// Custom is set for a custom resource.
	Custom bool
	// Unknown says why the spec of a custom resource's pods cannot be known. Pod then has labels at most.
	Unknown string

	// kind is the object's own, or DaemonSet for a custom resource that runs as one.
	kind string
	// ordinal is set for a custom resource that runs as a StatefulSet.
	ordinal        bool
	claimTemplates []string
}

// Paths say where in its object a workload has its count, and its pods' metadata and spec. The last two are nil for
// pods that are unknown.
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

// Replicated reports whether a controller keeps a set number of the pods running.
func (w *Workload) Replicated() bool {
	return w.Is("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController") || w.Custom && !w.Is("DaemonSet")
}

// RunsAsStatefulSet reports whether it is a StatefulSet, or is known to become one.
func (w *Workload) RunsAsStatefulSet() bool { return w.Is("StatefulSet") || w.ordinal }

// Stateless reports whether any pod can stand in for any other.
func (w *Workload) Stateless() bool {
	return w.Replicated() && w.Unknown == "" && !w.RunsAsStatefulSet() && !w.OwnsVolumes() && len(w.Claims()) == 0
}

// labelled reports whether enough is known of the pods' labels to try a selector on them.
func (w *Workload) labelled() bool { return w.Unknown == "" || len(w.Pod.Labels) > 0 }

// OwnsVolumes reports whether each replica has volumes of its own, which stay in the zone where they were made.
func (w *Workload) OwnsVolumes() bool { return len(w.claimTemplates) > 0 }

// Claims names the volume claims that every replica mounts.
func (w *Workload) Claims() []string {
	var names []string
	for _, volume := range w.Volumes() {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}

// Volumes returns the pods' volumes, but for those that a claim template overrides.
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

// AsPod returns a Pod with all that the object says of its pods' spec. It shares the object's fields.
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
	err := errors.Join(decode(o.Field("spec"), &spec, "replicas", "selector", "strategy", "volumeClaimTemplates"), w.readPod())
	if spec.Replicas != nil {
		w.Replicas = *spec.Replicas
	}
	w.Selector, w.Strategy, w.MaxReplicas = spec.Selector, spec.Strategy, w.Replicas
	for _, claim := range spec.Claims {
		w.claimTemplates = append(w.claimTemplates, claim.Metadata.Name)
	}
	return w, err
}

func (w *Workload) readPod() error {
	pod := untyped.Map(w.Field(w.Paths.Spec...))
	err := errors.Join(
		decode(w.Field(w.Paths.Metadata...), &w.Pod.ObjectMeta, "labels", "annotations"),
		decode(pod, &w.Pod.Spec, "affinity", "hostNetwork", "nodeSelector", "tolerations", "topologySpreadConstraints", "volumes"),
	)
	containers := untyped.List(pod["containers"])
	w.Pod.Spec.Containers = make([]corev1.Container, len(containers))
	for i, container := range containers {
		err = cmp.Or(err, decode(container, &w.Pod.Spec.Containers[i], "ports"))
	}
	return err
}

// decode converts only the given keys, so that a fault elsewhere in an object is left to the apiserver.
func decode[T any](value any, into *T, keys ...string) error {
	all, _ := value.(map[string]any)
	picked := maps.Clone(all)
	maps.DeleteFunc(picked, func(key string, _ any) bool { return !slices.Contains(keys, key) })
	if len(picked) == 0 || runtime.DefaultUnstructuredConverter.FromUnstructured(picked, into) == nil {
		return nil
	}
	// The slower way says which field is wrong.
	data, err := json.Marshal(picked)
	if err != nil {
		return fmt.Errorf("reading %v: %w", keys, err)
	}
	return json.Unmarshal(data, into)
}
