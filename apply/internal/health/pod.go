package health

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Unready reports a pod that neither is ready nor has succeeded.
func Unready(pod corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Stuck reports a pod that no node takes, or that has a container which the kubelet cannot keep running.
func Stuck(pod corev1.Pod) bool {
	return unplaced(pod) != "" || slices.ContainsFunc(containersOf(pod), blocked)
}

// PodTrouble says in one line what is wrong with a pod. It is "" for one that is fine, or merely starting.
func PodTrouble(pod corev1.Pod) string {
	if !Unready(pod) || pod.DeletionTimestamp != nil {
		return ""
	}
	if trouble := unplaced(pod); trouble != "" {
		return trouble
	}
	// The kubelet gives a reason of the pod's own when it evicts or rejects it.
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return sentence(pod.Status.Reason, pod.Status.Message)
	}
	for _, container := range containersOf(pod) {
		if trouble := containerTrouble(container); trouble != "" {
			return "container " + container.Name + " " + trouble
		}
	}
	return ""
}

func unplaced(pod corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return sentence("cannot be placed", c.Reason, c.Message)
		}
	}
	return ""
}

func containersOf(pod corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func blocked(container corev1.ContainerStatus) bool {
	waiting := container.State.Waiting
	return waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
}

func containerTrouble(container corev1.ContainerStatus) string {
	state, last := container.State, container.LastTerminationState.Terminated
	switch {
	case container.Ready:
		return ""
	case state.Terminated != nil && state.Terminated.ExitCode != 0:
		return ending(state.Terminated)
	case state.Running != nil && last != nil && last.ExitCode != 0:
		// Between two crashes it runs, and the line should not come and go.
		return "was restarted: it " + ending(last)
	case !blocked(container):
		return ""
	}
	switch waiting := state.Waiting; waiting.Reason {
	case "CrashLoopBackOff":
		if last == nil {
			return "is in CrashLoopBackOff"
		}
		return "is in CrashLoopBackOff: it " + ending(last)
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return sentence("cannot pull "+container.Image, waiting.Reason, waiting.Message)
	default:
		return sentence("cannot start", waiting.Reason, waiting.Message)
	}
}

// ending leaves out the termination message, which can be the end of the container's log.
func ending(end *corev1.ContainerStateTerminated) string {
	switch end.Reason {
	case "OOMKilled":
		return "ran out of memory (OOMKilled)"
	case "", "Error", "Completed":
		return fmt.Sprintf("exited with %d", end.ExitCode)
	default:
		return fmt.Sprintf("exited with %d (%s)", end.ExitCode, end.Reason)
	}
}
