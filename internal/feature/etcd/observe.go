package etcd

import (
	"context"
	"errors"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
)

// observation is a clusterState together with the Kubernetes objects that it was read from.
type observation struct {
	clusterState

	startedAt time.Time
	set       *memberSet
	record    memberRecord
	pods      [MaxMembers]*corev1.Pod
	claims    [MaxMembers]*corev1.PersistentVolumeClaim

	clusterID string
	alarms    []*pb.AlarmMember
	// timedOut means that a member did not respond in time. Unlike a refused connection, that may be mere slowness.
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

// observeSet reads the members' Kubernetes objects, and then queries the members themselves.
func (s *session) observeSet(ctx context.Context, live *memberSet) (o *observation, err error) {
	o = &observation{startedAt: time.Now(), set: live}
	if err := s.readObjects(ctx, o); err != nil {
		return nil, err
	}
	template := live.memberSettings()
	o.clusterState = clusterState{
		desiredMembers:        o.set.desiredMembers,
		replicas:              int(*live.Spec.Replicas),
		recordedPods:          o.record.podCount(),
		recordedVersion:       parseMinorVersion(o.record.Annotations[versionAnnotation]),
		restartedReadOnlyPods: s.restartedReadOnlyPods,
		templateObserved:      live.Status.ObservedGeneration >= live.Generation,
		targetVersion:         template.version,
		targetQuota:           template.quota,
		signingCA:             template.signingCA,
		witnessZone:           live.Annotations[WitnessZoneAnnotation],
		restoreCommand:        restoreCommand(live.Namespace, live.Name, ""),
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
		// The pods of members that had only just hung were still ready when first read. Read them again, because
		// their probes have had time to fail while the queries timed out.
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
		// List without a selector, because a retained claim may have the labels of an earlier one.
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
		inst.trustedCAs = parseTrustedCAs(pod.Annotations)
		inst.stuckTerminating = isStuckTerminating(pod)
		inst.unschedulable = podCondition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse
	}
	if inst.pod >= podRunning {
		inst.binaryVersion = imageMinorVersion(etcdContainer(pod.Spec).Image) // Replaced when the member responds.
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
