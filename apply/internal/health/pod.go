package health

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Unready reports whether a pod is neither ready nor succeeded.
func Unready(pod corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Stuck reports whether a pod is unschedulable, or has a container that the kubelet cannot start or keep running.
func Stuck(pod corev1.Pod) bool {
	return unschedulableMessage(pod) != "" || slices.ContainsFunc(containersOf(pod), isBlocked)
}

// PodTrouble says in one line what is wrong with a pod. It is "" for one that is fine, or merely starting.
func PodTrouble(pod corev1.Pod) string {
	if !Unready(pod) || pod.DeletionTimestamp != nil {
		return ""
	}
	if trouble := unschedulableMessage(pod); trouble != "" {
		return trouble
	}
	// The kubelet sets status.reason when it evicts or rejects a pod.
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" {
		return joinMessage(pod.Status.Reason, pod.Status.Message)
	}
	for _, container := range containersOf(pod) {
		if trouble := containerTrouble(container); trouble != "" {
			return "container " + container.Name + " " + trouble
		}
	}
	return ""
}

func unschedulableMessage(pod corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return joinMessage("cannot be placed", c.Reason, c.Message)
		}
	}
	return ""
}

func containersOf(pod corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func isBlocked(container corev1.ContainerStatus) bool {
	waiting := container.State.Waiting
	return waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
}

func containerTrouble(container corev1.ContainerStatus) string {
	state, last := container.State, container.LastTerminationState.Terminated
	switch {
	case container.Ready:
		return ""
	case state.Terminated != nil && state.Terminated.ExitCode != 0:
		return describeTermination(state.Terminated)
	case state.Running != nil && last != nil && last.ExitCode != 0:
		// A crashing container runs between restarts. Report it then too, so that the message does not flicker.
		return "was restarted: it " + describeTermination(last)
	case !isBlocked(container):
		return ""
	}
	switch waiting := state.Waiting; waiting.Reason {
	case "CrashLoopBackOff":
		if last == nil {
			return "is in CrashLoopBackOff"
		}
		return "is in CrashLoopBackOff: it " + describeTermination(last)
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return joinMessage("cannot pull "+container.Image, waiting.Reason, waiting.Message)
	default:
		return joinMessage("cannot start", waiting.Reason, waiting.Message)
	}
}

// describeTermination says how a container ended. It omits the termination message, which can hold the end of the
// container's log.
func describeTermination(end *corev1.ContainerStateTerminated) string {
	switch end.Reason {
	case "OOMKilled":
		return "ran out of memory (OOMKilled)"
	case "", "Error", "Completed":
		return fmt.Sprintf("exited with %d", end.ExitCode)
	default:
		return fmt.Sprintf("exited with %d (%s)", end.ExitCode, end.Reason)
	}
}
