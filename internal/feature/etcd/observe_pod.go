package etcd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// podStateOf returns a pod's state and, if its etcd container is not running, the reason.
func podStateOf(pod *corev1.Pod) (podState, string) {
	if pod == nil {
		return podAbsent, "it has no pod"
	}
	if isStuckTerminating(pod) {
		return podStopping, "its pod does not stop: if the machine is off for good, delete Node/" + pod.Spec.NodeName
	} else if pod.DeletionTimestamp != nil {
		return podStopping, "its pod is stopping"
	}
	i := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == "etcd" })
	if i < 0 {
		if scheduled := podCondition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
			return podDown, "not scheduled: " + scheduled.Message
		}
		return podDown, "its pod is pending"
	}
	container := pod.Status.ContainerStatuses[i]
	exit := container.State.Terminated
	if exit == nil {
		exit = container.LastTerminationState.Terminated
	}
	switch waiting := container.State.Waiting; {
	case container.State.Running != nil && podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue:
		return podReady, ""
	case container.State.Running != nil:
		return podRunning, ""
	case exit != nil && strings.Contains(exit.Message, notInInitialClusterError):
		return podNoData, "its volume is empty"
	case exit != nil:
		return podDown, strings.TrimSuffix(fmt.Sprintf("exit status %d: %s", exit.ExitCode, exitReasonFromLog(exit.Message)), ": ")
	case waiting != nil:
		return podDown, strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
	}
	return podDown, "its pod is pending"
}

func isStuckTerminating(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > time.Minute
}

// exitReasonFromLog returns the message of the last line of etcd's JSON log, unless that line is only informational.
func exitReasonFromLog(log string) string {
	var entry struct{ Level, Msg, Error string }
	log = strings.TrimSpace(log)
	if json.Unmarshal([]byte(log[strings.LastIndexByte(log, '\n')+1:]), &entry) != nil || entry.Level == "info" {
		return ""
	}
	return strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// podFailureReason returns the last log line of a failed container, or else the kubelet's message.
func podFailureReason(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if exit := container.State.Terminated; exit != nil && exit.ExitCode != 0 && pod.Status.Message == "" {
			log := strings.TrimSpace(exit.Message)
			return cmp.Or(exitReasonFromLog(log), log[strings.LastIndexByte(log, '\n')+1:], exit.Reason)
		}
	}
	return cmp.Or(pod.Status.Message, pod.Status.Reason)
}
