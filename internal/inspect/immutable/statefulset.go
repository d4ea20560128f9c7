package immutable

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// StatefulSet returns the immutable fields that differ. The migratable ones can be changed by recreating the
// StatefulSet while its pods keep running, and the others cannot.
func StatefulSet(before, after appsv1.StatefulSetSpec) (migratable, other []string) {
	addIfDifferent := func(list *[]string, field string, a, b any) {
		if !equality.Semantic.DeepEqual(a, b) {
			*list = append(*list, "spec."+field)
		}
	}
	const ordered = appsv1.OrderedReadyPodManagement
	addIfDifferent(&migratable, "selector", before.Selector, after.Selector)
	addIfDifferent(&other, "serviceName", before.ServiceName, after.ServiceName)
	addIfDifferent(&other, "podManagementPolicy", cmp.Or(before.PodManagementPolicy, ordered), cmp.Or(after.PodManagementPolicy, ordered))
	addIfDifferent(&other, "volumeClaimTemplates", len(before.VolumeClaimTemplates), len(after.VolumeClaimTemplates))
	for i := range min(len(before.VolumeClaimTemplates), len(after.VolumeClaimTemplates)) {
		from, to := before.VolumeClaimTemplates[i], after.VolumeClaimTemplates[i]
		field := fmt.Sprintf("volumeClaimTemplates[%d].", i)
		addIfDifferent(&other, field+"metadata.name", from.Name, to.Name)
		addIfDifferent(&migratable, field+"metadata.labels", from.Labels, to.Labels)
		addIfDifferent(&migratable, field+"metadata.annotations", from.Annotations, to.Annotations)

		size := &migratable
		if to.Spec.Resources.Requests.Storage().Cmp(*from.Spec.Resources.Requests.Storage()) < 0 {
			size = &other
		}
		addIfDifferent(size, field+"spec.resources.requests.storage", from.Spec.Resources.Requests, to.Spec.Resources.Requests)
		to.Spec.Resources.Requests = from.Spec.Resources.Requests
		filesystem := new(corev1.PersistentVolumeFilesystem)
		from.Spec.VolumeMode, to.Spec.VolumeMode = cmp.Or(from.Spec.VolumeMode, filesystem), cmp.Or(to.Spec.VolumeMode, filesystem)
		addIfDifferent(&other, field+"spec", from.Spec, to.Spec)
	}
	return migratable, other
}
