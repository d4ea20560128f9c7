package etcd

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/feature/snapshot"
)

// executeRestoreStep carries out one step. As in [session.executeStep], writes have preconditions from the observation.
func (s *session) executeRestoreStep(ctx context.Context, o *restoreObservation, st restoreStep, file snapshot.File) (err error) {
	next := o.journal
	if st.action == sendSnapshot { // An upload can be large, so stepTimeout does not apply.
		if err := s.uploadToReceiver(ctx, o, file); err != nil {
			return err
		}
		next.Phase = unpacking
		return s.replaceJournal(ctx, o.record, next)
	}

	ctx, cancel := context.WithTimeout(ctx, min(stepTimeout, maxObservationAge-time.Since(o.startedAt)))
	defer cancel()
	core, namespace := s.client.Typed.CoreV1(), o.set.Namespace
	pods, claims := core.Pods(namespace), core.PersistentVolumeClaims(namespace)
	create, update := metav1.CreateOptions{FieldManager: fieldManager}, metav1.UpdateOptions{FieldManager: fieldManager}
	switch st.action {
	case stopMembers:
		err = s.setReplicas(ctx, o.set, 0)
	case startMembers:
		err = s.setReplicas(ctx, o.set, int32(cmp.Or(o.record.podCount(), o.set.desiredMembers)))
	case createUploadClaim, createRestoredClaim:
		_, err = claims.Create(ctx, o.scratchClaim(st.name), create)
	case createSuccessor:
		_, err = claims.Create(ctx, o.successorClaim(o.claims[st.name], st.to), create)
	case startReceiver:
		_, err = pods.Create(ctx, o.receiverPod(), create)
	case startUnpacker:
		_, err = pods.Create(ctx, o.unpackerPod(), create)
	case deleteHelper, deleteFailedHelper:
		err = pods.Delete(ctx, st.name, *metav1.NewPreconditionDeleteOptions(string(o.pods[st.name].UID)))
	case deleteClaim:
		err = claims.Delete(ctx, st.name, *metav1.NewRVDeletionPrecondition(o.claims[st.name].ResourceVersion))
	case rebindVolume:
		volume := o.volumes[o.claims[st.name].Spec.VolumeName].DeepCopy()
		volume.Spec.ClaimRef = &corev1.ObjectReference{
			APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: namespace, Name: st.to, UID: o.claims[st.to].UID,
		}
		_, err = core.PersistentVolumes().Update(ctx, volume, update)
		if err == nil {
			s.triggerBinding(ctx, o.claims[st.to])
		}
	case enterPhase:
		next.Phase = st.phase
		if st.phase == swapping {
			next.Volume = o.claims[o.restoredVolume.from.name].Spec.VolumeName
		}
		err = s.replaceJournal(ctx, o.record, next)
	case recordRestored:
		restored := restoredRecord(o)
		_, err = core.ConfigMaps(namespace).Update(ctx, &restored.ConfigMap, update)
	}
	return err
}

// triggerBinding touches a claim so that the volume controller binds it now instead of at its next resync, in up to 15
// seconds. An error is ignored, because it only makes the binding slower.
func (s *session) triggerBinding(ctx context.Context, c *corev1.PersistentVolumeClaim) {
	c = c.DeepCopy()
	metav1.SetMetaDataAnnotation(&c.ObjectMeta, "topoform.io/moved-at", time.Now().UTC().Format(time.RFC3339))
	_, _ = s.client.Typed.CoreV1().PersistentVolumeClaims(c.Namespace).Update(ctx, c, metav1.UpdateOptions{FieldManager: fieldManager})
}
