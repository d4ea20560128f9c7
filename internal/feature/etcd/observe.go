package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
)

// observation is a state, with the objects that it was read from.
type observation struct {
	clusterState

	startedAt time.Time
	set       *memberSet
	record    memberRecord
	pods      [MaxMembers]*corev1.Pod
	claims    [MaxMembers]*corev1.PersistentVolumeClaim

	clusterID string
	alarms    []*pb.AlarmMember
	// silence is whether a member failed to answer in time, which unlike a refusal may be mere slowness.
	timedOut bool
}

func (s *session) getStatefulSet(ctx context.Context) (*appsv1.StatefulSet, error) {
	return s.client.Typed.AppsV1().StatefulSets(s.id.Namespace).Get(ctx, s.id.Name, metav1.GetOptions{})
}

func (s *session) observe(ctx context.Context) (*observation, error) {
	statefulSet, err := s.getStatefulSet(ctx)
	if err != nil {
		return nil, err
	}
	live, err := newMemberSet(statefulSet)
	if err != nil {
		return nil, err
	}
	return s.observeSet(ctx, live)
}

// observeSet reads Kubernetes' view of the members, and then their own.
func (s *session) observeSet(ctx context.Context, live *memberSet) (o *observation, err error) {
	o = &observation{startedAt: time.Now(), set: live}
	if err := s.readObjects(ctx, o); err != nil {
		return nil, err
	}
	template := live.memberSettings()
	o.clusterState = clusterState{
		desiredMembers: o.set.desiredMembers, replicas: int(*live.Spec.Replicas),
		recordedPods: o.record.podCount(), recordedVersion: parseMinorVersion(o.record.Annotations[versionAnnotation]), restartedReadOnlyPods: s.restartedReadOnlyPods,
		templateObserved: live.Status.ObservedGeneration >= live.Generation,
		targetVersion:    template.version, targetQuota: template.quota, signingCA: template.signingCA,
		witnessZone: live.Annotations[WitnessZoneAnnotation], restoreCommand: restoreCommand(live.Namespace, live.Name, ""),
	}
	for ordinal := range MaxMembers {
		inst := o.newInstance(ordinal)
		inst.defragmented = s.defragmented[ordinal]
		o.instances = append(o.instances, inst)
	}
	if err := o.applyResponses(s.queryMembers(ctx, o)); err != nil {
		return nil, err
	}
	if o.unreachable && o.timedOut {
		// Members that have just frozen still looked ready. By now their probes have failed.
		later := &observation{set: live}
		if err := s.readObjects(ctx, later); err != nil {
			return nil, err
		}
		o.unreachable = !slices.ContainsFunc(later.pods[:min(o.replicas, MaxMembers)], func(pod *corev1.Pod) bool {
			state, _ := podStateOf(pod)
			return state != podReady
		})
	}
	if o.witnessZone != "" {
		if err := s.readPlacement(ctx, o); err != nil {
			return nil, err
		}
	}
	o.recordUpToDate = o.quorum && o.record.equal(newMemberRecord(o))
	return o, nil
}

func (s *session) readObjects(ctx context.Context, o *observation) error {
	core, namespace := s.client.Typed.CoreV1(), o.set.Namespace
	group, ctx := parallel.WithContext(ctx)
	group.Go(func() error {
		configMap, err := core.ConfigMaps(namespace).Get(ctx, o.set.recordName(), metav1.GetOptions{})
		if err != nil {
			return cluster.IgnoreNotFound(err)
		}
		o.record = memberRecord{*configMap}
		return errors.Join(o.record.validate(), o.record.refuseDuringRestore(o.set.Name))
	})
	group.Go(func() error {
		pods, err := core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(o.set.Spec.Selector)})
		if err == nil {
			o.pods = byOrdinal(pods.Items, o.set.podName)
		}
		return err
	})
	group.Go(func() error {
		// A kept claim may have the labels of an earlier selector.
		claims, err := core.PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
		if err == nil {
			o.claims = byOrdinal(claims.Items, o.set.claimName)
		}
		return err
	})
	return group.Wait()
}

func byOrdinal[T any, P interface {
	*T
	metav1.Object
}](items []T, name func(ordinal int) string) (found [MaxMembers]*T) {
	for ordinal := range found {
		wanted := name(ordinal)
		if i := slices.IndexFunc(items, func(item T) bool { return P(&item).GetName() == wanted }); i >= 0 {
			found[ordinal] = &items[i]
		}
	}
	return found
}

func (o *observation) newInstance(ordinal int) instance {
	inst := instance{ordinal: ordinal, name: o.set.podName(ordinal)}
	pod := o.pods[ordinal]
	inst.pod, inst.downReason = podStateOf(pod)
	inst.readOnly = o.record.startedReadOnly(pod)
	inst.outdated = pod != nil && o.templateObserved && pod.Labels[appsv1.StatefulSetRevisionLabel] != o.set.Status.UpdateRevision
	if pod != nil {
		inst.trustedCAs, inst.stuckTerminating = parseTrustedCAs(pod.Annotations), isStuckTerminating(pod)
		inst.unschedulable = podCondition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse
	}
	if inst.pod >= podRunning {
		inst.binaryVersion = imageMinorVersion(etcdContainer(pod.Spec).Image) // Until it answers.
	}
	switch claim := o.claims[ordinal]; {
	case claim == nil:
	case claim.DeletionTimestamp != nil:
		inst.volume = volumeDeleting
	case o.record.hasUsedClaim(claim.UID):
		inst.volume = volumeUsed
	}
	return inst
}

// podStateOf tells a pod's state, and what keeps its etcd from running.
func podStateOf(pod *corev1.Pod) (podState, string) {
	if pod == nil {
		return podAbsent, "it has no pod"
	}
	if isStuckTerminating(pod) {
		return podStopping, "its pod does not stop: if the machine is off for good, delete Node/" + pod.Spec.NodeName
	} else if pod.DeletionTimestamp != nil {
		return podStopping, "its pod is stopping"
	}
	i := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == "etcd" })
	if i < 0 {
		if scheduled := podCondition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
			return podDown, "not scheduled: " + scheduled.Message
		}
		return podDown, "its pod is pending"
	}
	container := pod.Status.ContainerStatuses[i]
	exit := container.State.Terminated
	if exit == nil {
		exit = container.LastTerminationState.Terminated
	}
	switch waiting := container.State.Waiting; {
	case container.State.Running != nil && podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue:
		return podReady, ""
	case container.State.Running != nil:
		return podRunning, ""
	case exit != nil && strings.Contains(exit.Message, notInInitialClusterError):
		return podNoData, "its volume is empty"
	case exit != nil:
		return podDown, strings.TrimSuffix(fmt.Sprintf("exit status %d: %s", exit.ExitCode, exitReasonFromLog(exit.Message)), ": ")
	case waiting != nil:
		return podDown, strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
	}
	return podDown, "its pod is pending"
}

func isStuckTerminating(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > time.Minute
}

// exitReasonFromLog picks the reason from the end of etcd's log, if it gave one.
func exitReasonFromLog(log string) string {
	var entry struct{ Level, Msg, Error string }
	log = strings.TrimSpace(log)
	if json.Unmarshal([]byte(log[strings.LastIndexByte(log, '\n')+1:]), &entry) != nil || entry.Level == "info" {
		return ""
	}
	return strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
