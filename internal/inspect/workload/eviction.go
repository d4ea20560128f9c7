package workload

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The annotations by which a pod lets the cluster autoscaler remove its node.
const (
	SafeToEvict        = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	SafeToEvictVolumes = SafeToEvict + "-local-volumes"
)

// ToleratesCordon reports whether the scheduler may put the pods on a cordoned node.
func (w *Workload) ToleratesCordon() bool {
	return w.Tolerates(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

// LocalVolumes names the volumes on the node's disk that stop the cluster autoscaler from removing the node.
func (w *Workload) LocalVolumes() []string {
	disposable := strings.Split(w.Pod.Annotations[SafeToEvictVolumes], ",")
	var names []string
	for _, v := range w.Volumes() {
		local := v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory ||
			v.VolumeSource == corev1.VolumeSource{} // The apiserver defaults an empty source to emptyDir.
		if local && !slices.Contains(disposable, v.Name) {
			names = append(names, v.Name)
		}
	}
	return names
}
