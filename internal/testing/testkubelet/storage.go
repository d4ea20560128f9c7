package testkubelet

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/volume"
)

// provisionClaims gives each new claim an empty volume, for kube-controller-manager to bind.
func (k *Kubelet) provisionClaims(ctx context.Context) {
	claims, _ := k.cache.PersistentVolumeClaims().Lister().List(labels.Everything())
	for _, claim := range claims {
		if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
			continue
		}
		_, err := k.api.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID)},
			Spec: corev1.PersistentVolumeSpec{
				ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
				Capacity:               claim.Spec.Resources.Requests,
				AccessModes:            claim.Spec.AccessModes,
				StorageClassName:       volume.GetPersistentVolumeClaimClass(claim),
				PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: k.volumeDir(claim)}},
			},
		}, metav1.CreateOptions{})
		if err == nil {
			if err := os.Mkdir(k.volumeDir(claim), 0o755); err != nil {
				k.t.Error(err)
			}
		}
	}
}

// volumeDir returns the directory of a claim's volume, which may have been provisioned for another claim.
func (k *Kubelet) volumeDir(claim *corev1.PersistentVolumeClaim) string {
	return filepath.Join(k.dir, cmp.Or(claim.Spec.VolumeName, "pvc-"+string(claim.UID)))
}

// Erase removes a path from a pod's file system, as a failing disk might.
func (k *Kubelet) Erase(pod *corev1.Pod, path string) error {
	return os.RemoveAll(k.Path(pod, path))
}

// Path returns where a path of a pod's file system is on this machine.
func (k *Kubelet) Path(pod *corev1.Pod, path string) string {
	return filepath.Join(k.dir, string(pod.UID), path)
}
