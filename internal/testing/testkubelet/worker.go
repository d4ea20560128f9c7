package testkubelet

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// worker manages one pod from its start to its deletion.
type worker struct {
	kubelet  *Kubelet
	name     types.NamespacedName
	uid      types.UID
	address  netip.Addr
	admitted metav1.Time

	sandbox     *sandbox
	process     atomic.Pointer[process]
	initialized int
	restarts    int32
	lastExit    corev1.ContainerState
}

// pod returns the worker's pod, or nil once it is gone.
func (w *worker) pod() *corev1.Pod {
	pod, err := w.kubelet.cache.Pods().Lister().Pods(w.name.Namespace).Get(w.name.Name)
	if err != nil || pod.UID != w.uid {
		return nil
	}
	return pod
}

func (w *worker) run(ctx context.Context) {
	defer w.stop(0)
	pods := w.kubelet.api.CoreV1().Pods(w.name.Namespace)
	_ = wait.PollUntilContextCancel(ctx, tick, true, func(ctx context.Context) (bool, error) {
		pod := w.pod()
		switch {
		case pod == nil:
			return true, nil
		case pod.DeletionTimestamp != nil:
			w.stop(time.Until(pod.DeletionTimestamp.Time))
			if !finished(pod) {
				killed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 143, Reason: "Error"}}
				w.report(ctx, pod, corev1.PodFailed, corev1.ContainerStatus{State: killed})
			}
			_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
				GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &w.uid},
			})
		case finished(pod):
			w.stop(0)
		default:
			container := w.simulatedStatus(pod)
			if image, found := w.kubelet.image(pod); found {
				container = w.supervise(ctx, pod, image)
			}
			w.report(ctx, pod, phase(container), container)
		}
		return false, nil
	})
}

// report updates the pod's status, and gives all of its containers the same container status.
func (w *worker) report(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, container corev1.ContainerStatus) {
	updated := pod.DeepCopy()
	status := &updated.Status
	status.Phase, status.StartTime = phase, &w.admitted
	status.PodIP, status.PodIPs = w.address.String(), []corev1.PodIP{{IP: w.address.String()}}
	status.ContainerStatuses = nil
	for _, spec := range pod.Spec.Containers {
		container.Name, container.Image = spec.Name, spec.Image
		status.ContainerStatuses = append(status.ContainerStatuses, container)
	}
	setCondition(status, corev1.PodInitialized, true)
	setCondition(status, corev1.ContainersReady, container.Ready)
	setCondition(status, corev1.PodReady, container.Ready)
	if !equality.Semantic.DeepEqual(pod.Status, *status) {
		_, _ = w.kubelet.api.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	}
}

func phase(container corev1.ContainerStatus) corev1.PodPhase {
	switch exit := container.State.Terminated; {
	case exit != nil && exit.ExitCode == 0:
		return corev1.PodSucceeded
	case exit != nil:
		return corev1.PodFailed
	case container.State.Waiting != nil && container.LastTerminationState.Terminated == nil:
		return corev1.PodPending
	default:
		return corev1.PodRunning
	}
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: now()}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	for i, existing := range status.Conditions {
		if existing.Type == kind {
			if existing.Status != condition.Status {
				status.Conditions[i] = condition
			}
			return
		}
	}
	status.Conditions = append(status.Conditions, condition)
}

// now returns the time at the precision that the apiserver stores, so that a status equals its stored copy.
func now() metav1.Time {
	return metav1.Now().Rfc3339Copy()
}
