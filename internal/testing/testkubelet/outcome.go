package testkubelet

import corev1 "k8s.io/api/core/v1"

// State is the behavior that a test chooses for a pod's containers.
type State int

// The states that a test can choose. Only Stalled affects a pod that runs as a real process.
const (
	// Normal containers become ready, or complete if the pod's restart policy lets them.
	Normal State = iota
	// Stalled containers do not start.
	Stalled
	// Crashing containers exit 1: the pod crash-loops, or fails if it may not restart.
	Crashing
)

// Outcome is the scripted behavior of one pod.
type Outcome struct {
	State State
	Log   string
}

// Script sets the behavior of all pods from now on, including existing ones.
func (k *Kubelet) Script(outcome func(*corev1.Pod) Outcome) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.script = outcome
}

func (k *Kubelet) outcome(pod *corev1.Pod) Outcome {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.script(pod)
}

// simulatedStatus returns the status of a container that does not run as a process.
func (w *worker) simulatedStatus(pod *corev1.Pod) corev1.ContainerStatus {
	switch state := w.kubelet.outcome(pod).State; {
	case state == Stalled:
		return corev1.ContainerStatus{State: waiting("ContainerCreating", "")}
	case state == Crashing:
		crash := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}}
		if !restarts(pod, 1) {
			return corev1.ContainerStatus{State: crash}
		}
		return corev1.ContainerStatus{State: backingOff(), LastTerminationState: crash, RestartCount: 3}
	case !restarts(pod, 0):
		return corev1.ContainerStatus{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}}
	default:
		running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: w.admitted}}
		return corev1.ContainerStatus{State: running, Ready: true}
	}
}

func restarts(pod *corev1.Pod, exitCode int32) bool {
	policy := pod.Spec.RestartPolicy
	return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && exitCode != 0
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func backingOff() corev1.ContainerState {
	return waiting("CrashLoopBackOff", "back-off restarting failed container")
}
