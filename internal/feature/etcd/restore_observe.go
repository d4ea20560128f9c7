package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
)

// restoreObservation is a restoreState together with the Kubernetes objects that it was read from.
type restoreObservation struct {
	restoreState

	startedAt time.Time
	set       *memberSet
	record    memberRecord
	journal   restoreJournal
	// These maps are keyed by name.
	pods    map[string]*corev1.Pod
	claims  map[string]*corev1.PersistentVolumeClaim
	volumes map[string]*corev1.PersistentVolume
}

func (s *session) readRecord(ctx context.Context, set *memberSet) (memberRecord, error) {
	configMap, err := s.client.Typed.CoreV1().ConfigMaps(set.Namespace).Get(ctx, set.recordName(), metav1.GetOptions{})
	if err != nil {
		return memberRecord{}, cluster.IgnoreNotFound(err)
	}
	return memberRecord{*configMap}, nil
}

// observeRestore reads the journal both before and after the other objects, and fails if it changed in between.
// Another run may be taking steps of the same restore.
func (s *session) observeRestore(ctx context.Context) (o *restoreObservation, err error) {
	o = &restoreObservation{startedAt: time.Now()}
	o.set, err = s.getMemberSet(ctx)
	if err != nil {
		return nil, err
	}
	o.record, err = s.readRecord(ctx, o.set)
	if err != nil {
		return nil, err
	}
	o.journal, err = o.record.journal()
	if err != nil {
		return nil, err
	}
	o.phase = o.journal.Phase
	if !o.journal.needsExclusiveAccess() {
		return o, nil
	}
	if err := s.readRestoreObjects(ctx, o); err != nil {
		return nil, err
	}
	after, err := s.readRecord(ctx, o.set)
	if err != nil {
		return nil, err
	}
	if after.Annotations[journalAnnotation] != o.record.Annotations[journalAnnotation] {
		return nil, errors.New("another run has taken a step")
	}
	o.restoreState = o.newState()
	return o, nil
}

// readRestoreObjects lists claims before pods. The unpacker pod is created before its claim, so in this order a new
// claim is never seen without its pod, which would look like a leftover (see unpackSnapshot).
func (s *session) readRestoreObjects(ctx context.Context, o *restoreObservation) error {
	core := s.client.Typed.CoreV1()
	claims, err := core.PersistentVolumeClaims(o.set.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	pods, err := core.Pods(o.set.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	o.claims = byName(claims.Items)
	o.pods = byName(pods.Items)
	o.volumes = map[string]*corev1.PersistentVolume{}
	if o.phase != swapping {
		return nil
	}
	names := []string{o.journal.Volume}
	for ordinal := range MaxMembers {
		if c := o.claims[o.set.claimName(ordinal)]; c != nil && c.Spec.VolumeName != "" {
			names = append(names, c.Spec.VolumeName)
		}
	}
	for _, name := range names {
		volume, err := core.PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			o.volumes[name] = volume
		} else if cluster.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func byName[T any, P interface {
	*T
	metav1.Object
}](items []T) map[string]*T {
	found := map[string]*T{}
	for i := range items {
		found[P(&items[i]).GetName()] = &items[i]
	}
	return found
}

func (o *restoreObservation) newState() restoreState {
	j, first := o.journal, o.set.claimName(0)
	s := restoreState{
		phase: j.Phase, fromSurvivor: j.Survivor != "", replicas: int(*o.set.Spec.Replicas),
		receiver: o.helperStatus(o.objectName("receive")), unpacker: o.helperStatus(o.objectName("unpack")),
		uploadClaim: o.claimStatus(o.objectName("upload")), restoredVolume: o.volumeTransfer(o.objectName("data"), first),
	}
	s.survivorLost = s.fromSurvivor && (o.claimStatus(j.Survivor).state != claimPresent || o.claims[j.Survivor].UID != j.SurvivorUID)
	s.installed = o.isBoundToVolume(first) && o.claims[first].Spec.VolumeName == j.Volume

	var stopping []string
	if o.set.Status.ObservedGeneration < o.set.Generation {
		stopping = append(stopping, "the StatefulSet controller has not seen the latest change")
	}
	for ordinal := range MaxMembers {
		if pod := o.pods[o.set.podName(ordinal)]; pod != nil {
			_, reason := podStateOf(pod)
			stopping = append(stopping, pod.Name+": "+cmp.Or(reason, "its pod still runs"))
		}
		if c := o.claims[o.set.claimName(ordinal)]; c != nil && (j.Volume == "" || c.Spec.VolumeName != j.Volume) {
			s.oldVolumes = append(s.oldVolumes, o.volumeTransfer(c.Name, keptClaimName(c)))
		}
	}
	s.remainingPods = strings.Join(stopping, "; ")
	return s
}

// objectName returns the name of a pod or a claim of this restore.
func (o *restoreObservation) objectName(purpose string) string {
	return fmt.Sprintf("%s-restore-%s-%s", o.set.Name, o.journal.id(), purpose)
}

// keptClaimName names the claim that keeps an old volume. The UID makes the name unique across repeated restores.
func keptClaimName(old *corev1.PersistentVolumeClaim) string {
	return fmt.Sprintf("old-%s-%.8s", old.Name, old.UID)
}

func (o *restoreObservation) volumeTransfer(from, to string) volumeTransfer {
	return volumeTransfer{from: o.claimStatus(from), to: o.claimStatus(to), boundToSource: o.isBoundToVolume(from)}
}

func (o *restoreObservation) isBoundToVolume(name string) bool {
	c := o.claims[name]
	if c == nil || c.DeletionTimestamp != nil {
		return false
	}
	volume := o.volumes[c.Spec.VolumeName]
	return volume != nil && volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == c.UID
}

func (o *restoreObservation) claimStatus(name string) claimStatus {
	switch c := o.claims[name]; {
	case c == nil:
		return claimStatus{name, claimAbsent}
	case c.DeletionTimestamp != nil:
		return claimStatus{name, claimDeleting}
	}
	return claimStatus{name, claimPresent}
}

func (o *restoreObservation) helperStatus(name string) helperStatus {
	pod := o.pods[name]
	switch state, reason := podStateOf(pod); {
	case state == podAbsent:
		return helperStatus{name, helperAbsent, reason}
	case state == podStopping:
		return helperStatus{name, helperStopping, reason}
	case pod.Status.Phase == corev1.PodSucceeded:
		return helperStatus{name, helperSucceeded, "it has exited"}
	case pod.Status.Phase == corev1.PodFailed:
		return helperStatus{name, helperFailed, podFailureReason(pod)}
	case state >= podRunning:
		return helperStatus{name, helperRunning, "it is running"}
	default:
		return helperStatus{name, helperWaiting, reason}
	}
}
