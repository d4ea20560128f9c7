package etcd

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

// eventReasons maps each action to the reason of its Event. writeRecord has none, because it follows nearly every other
// step.
var eventReasons = map[action]string{
	scale:                      "Scaled",
	addLearner:                 "LearnerAdded",
	promote:                    "LearnerPromoted",
	transferLeader:             "LeaderMoved",
	removeMember:               "MemberRemoved",
	deleteClaimOfRemovedMember: "VolumeDeleted",
	restartPod:                 "MemberRestarted",
	restartReadOnlyPod:         "ReadOnlyPodRestarted",
	relocate:                   "MemberRelocated",
	defragment:                 "MemberDefragmented",
	disarmNoSpace:              "AlarmCleared",
	disarmCorrupt:              "AlarmCleared",
	enableDowngrade:            "DowngradeEnabled",
	cancelDowngrade:            "DowngradeCancelled",
}

// recordEvent records an Event on the StatefulSet. It ignores errors, because the step has already been taken.
func (s *session) recordEvent(ctx context.Context, set *memberSet, eventType, reason, message string) {
	ctx, cancel := context.WithTimeout(ctx, shortQueryTimeout)
	defer cancel()
	now := metav1.Now()
	_, _ = s.client.Typed.CoreV1().Events(set.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: set.Name + "-" + rand.String(10)},
		InvolvedObject: corev1.ObjectReference{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: set.Namespace, Name: set.Name, UID: set.UID},
		Type:           eventType, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: "topoform"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{FieldManager: fieldManager})
}
