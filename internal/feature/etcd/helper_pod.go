package etcd

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	sourceMount, targetMount = "/source", "/target"
	// dataDir is etcd's data directory, relative to the member's volume.
	dataDir      = "data"
	databaseFile = "member/snap/db"
)

// helperPod returns the base of the pods that backup and restore run. It copies the members' image, security context
// and node constraints, so it can run, and have a volume provisioned, wherever a member can.
func (s *memberSet) helperPod(metadata metav1.ObjectMeta, claimsByPath map[string]string) *corev1.Pod {
	template := s.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metadata, Spec: template.Spec}
	pod.Annotations = template.Annotations
	spec := &pod.Spec
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.InitContainers = nil
	spec.TopologySpreadConstraints = nil
	if spec.Affinity != nil {
		spec.Affinity.PodAntiAffinity = nil
	}
	member := etcdContainer(*spec)
	container := corev1.Container{
		Name: member.Name, Image: member.Image, ImagePullPolicy: member.ImagePullPolicy, Command: member.Command,
		Resources: member.Resources, SecurityContext: member.SecurityContext,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts:             slices.DeleteFunc(member.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == claimTemplate }),
	}
	for _, mountPath := range slices.Sorted(maps.Keys(claimsByPath)) {
		volume := "restore-" + path.Base(mountPath)
		mount := corev1.VolumeMount{Name: volume, MountPath: mountPath, ReadOnly: mountPath == sourceMount}
		container.VolumeMounts = append(container.VolumeMounts, mount)
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimsByPath[mountPath]},
		}})
	}
	spec.Containers = []corev1.Container{container}
	return pod
}

// tlsFlags returns the members' TLS flags for client connections. With the prefix "peer-" it returns the flags for peer
// connections.
func (s *memberSet) tlsFlags(prefix string) []string {
	return slices.DeleteFunc(slices.Clone(s.container().Args), func(arg string) bool {
		flag, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"+prefix), "=")
		return !slices.Contains([]string{"client-cert-auth", "trusted-ca-file", "cert-file", "key-file"}, flag)
	})
}
