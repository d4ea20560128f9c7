package apply

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/topoform/topoform/manifest"
)

// podsOf returns a workload's pods, or none if they cannot be listed.
func (a *Applier) podsOf(ctx context.Context, object *manifest.Object) []corev1.Pod {
	var options metav1.ListOptions
	var selector metav1.LabelSelector
	if object.ID().GroupKind() == kindPod {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", object.GetName()).String()
	} else if err := runtime.DefaultUnstructuredConverter.FromUnstructured(asMap(object.Field("spec", "selector")), &selector); err != nil || selector.Size() == 0 {
		return nil
	} else {
		options.LabelSelector = metav1.FormatLabelSelector(&selector)
	}
	pods, err := a.Cluster.Typed.CoreV1().Pods(object.GetNamespace()).List(ctx, options)
	if err != nil {
		return nil
	}
	return pods.Items
}

func troubled(pod corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// unschedulable says why no node takes the pod, or is "".
func unschedulable(pod corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Reason + ": " + c.Message
		}
	}
	return ""
}

func containersOf(pod corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func stuck(pod corev1.Pod) bool {
	return unschedulable(pod) != "" || slices.ContainsFunc(containersOf(pod), func(container corev1.ContainerStatus) bool {
		waiting := container.State.Waiting
		return waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
	})
}
