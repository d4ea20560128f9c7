package etcd

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/feature/snapshot"
)

// takeRestoreStep carries out one step. As in [session.take], a write names the version that it was decided on.
func (s *session) takeRestoreStep(ctx context.Context, o *restoreObservation, p restoreStep, file snapshot.File) (err error) {
	next := o.journal
	if p.action == sendSnapshot { // It takes as long as it takes.
		if err := s.upload(ctx, o, file); err != nil {
			return err
		}
		next.Phase = unpacking
		return s.replaceJournal(ctx, o.record, next)
	}

	ctx, cancel := context.WithTimeout(ctx, min(stepTimeout, shelfLife-time.Since(o.began)))
	defer cancel()
	core, namespace := s.client.Typed.CoreV1(), o.set.Namespace
	pods, claims := core.Pods(namespace), core.PersistentVolumeClaims(namespace)
	create, update := metav1.CreateOptions{FieldManager: fieldManager}, metav1.UpdateOptions{FieldManager: fieldManager}
	switch p.action {
	case stopMembers:
		err = s.setReplicas(ctx, o.set, 0)
	case createUploadClaim, createRestoredClaim:
		_, err = claims.Create(ctx, o.scratchClaim(p.name), create)
	case createSuccessor:
		_, err = claims.Create(ctx, o.successorClaim(o.claims[p.name], p.to), create)
	case startReceiver:
		_, err = pods.Create(ctx, o.receiverPod(), create)
	case startUnpacker:
		_, err = pods.Create(ctx, o.unpackerPod(), create)
	case deleteHelper, reportFailure:
		err = pods.Delete(ctx, p.name, *metav1.NewPreconditionDeleteOptions(string(o.pods[p.name].UID)))
	case deleteClaim:
		err = claims.Delete(ctx, p.name, *metav1.NewRVDeletionPrecondition(o.claims[p.name].ResourceVersion))
	case rebindVolume:
		volume := o.volumes[o.claims[p.name].Spec.VolumeName].DeepCopy()
		volume.Spec.ClaimRef = &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: namespace, Name: p.to, UID: o.claims[p.to].UID}
		if _, err = core.PersistentVolumes().Update(ctx, volume, update); err == nil {
			s.hastenBinding(ctx, o.claims[p.to])
		}
	case enterPhase:
		if next.Phase = p.phase; p.phase == swapping {
			next.Volume = o.claims[o.restored.from.name].Spec.VolumeName
		}
		err = s.replaceJournal(ctx, o.record, next)
	case recordRestored:
		restored := restoredRecord(o)
		_, err = core.ConfigMaps(namespace).Update(ctx, &restored.ConfigMap, update)
	}
	return err
}

// hastenBinding makes Kubernetes look at a claim now, and not in 15 seconds. If that fails, it only takes longer.
func (s *session) hastenBinding(ctx context.Context, c *corev1.PersistentVolumeClaim) {
	c = c.DeepCopy()
	metav1.SetMetaDataAnnotation(&c.ObjectMeta, "topoform.io/moved-at", time.Now().UTC().Format(time.RFC3339))
	_, _ = s.client.Typed.CoreV1().PersistentVolumeClaims(c.Namespace).Update(ctx, c, metav1.UpdateOptions{FieldManager: fieldManager})
}
