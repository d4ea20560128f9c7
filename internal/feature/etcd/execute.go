package etcd

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
)

const (
	fieldManager = "topoform-membership"
	stepTimeout  = 15 * time.Second
	// defragmentTimeout allows for the largest database on a slow disk.
	defragmentTimeout = 10 * time.Minute
	// maxObservationAge is how long an observation may be acted on. A process that was paused for longer may have lost
	// the release's lock to another run.
	maxObservationAge = 45 * time.Second
)

// executeStep carries out one step. Each write carries the resourceVersion, UID or member ID from the observation, so
// it fails if the object has changed or the step was already taken. Adding a learner has no such precondition, but etcd
// itself rejects a second learner and a second member with the same URL.
func (s *session) executeStep(ctx context.Context, o *observation, st step) (err error) {
	timeout := min(stepTimeout, maxObservationAge-time.Since(o.startedAt))
	if st.action == defragment && timeout > 0 {
		timeout = defragmentTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	core, namespace := s.client.Typed.CoreV1(), o.set.Namespace
	switch st.action {
	case writeRecord:
		if r := newMemberRecord(o); r.exists() {
			_, err = core.ConfigMaps(namespace).Update(ctx, &r.ConfigMap, metav1.UpdateOptions{FieldManager: fieldManager})
		} else {
			_, err = core.ConfigMaps(namespace).Create(ctx, &r.ConfigMap, metav1.CreateOptions{FieldManager: fieldManager})
		}
	case scale:
		err = s.setReplicas(ctx, o.set, int32(st.pods))
	case deleteClaimOfRemovedMember:
		claim := o.claims[st.instance.ordinal]
		err = core.PersistentVolumeClaims(namespace).Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
	case restartPod:
		err = s.evictOrDeletePod(ctx, o, st.instance)
	case restartReadOnlyPod:
		options := metav1.NewPreconditionDeleteOptions(string(o.pods[st.instance.ordinal].UID))
		// Use a short grace period, or the leader spends seconds trying to transfer leadership to members that are
		// stopping too.
		options.GracePeriodSeconds = new(int64(1))
		err = core.Pods(namespace).Delete(ctx, st.instance.name, *options)
		s.restartedReadOnlyPods = true
	case relocate:
		r := newMemberRecord(o)
		r.Annotations[relocationAnnotation] = relocation{st.instance.ordinal, o.pods[st.instance.ordinal].UID, st.instance.zone, time.Now()}.String()
		_, err = core.ConfigMaps(namespace).Update(ctx, &r.ConfigMap, metav1.UpdateOptions{FieldManager: fieldManager})
		if err == nil {
			err = s.evictOrDeletePod(ctx, o, st.instance)
		}
	default:
		err = s.executeEtcdStep(ctx, o, st)
	}
	return err
}

func (s *session) setReplicas(ctx context.Context, set *memberSet, replicas int32) error {
	_, err := s.client.Typed.AppsV1().StatefulSets(set.Namespace).UpdateScale(ctx, set.Name, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Name: set.Name, ResourceVersion: set.ResourceVersion},
		Spec:       autoscalingv1.ScaleSpec{Replicas: replicas},
	}, metav1.UpdateOptions{FieldManager: fieldManager})
	return err
}

func (s *session) evictOrDeletePod(ctx context.Context, o *observation, inst instance) error {
	pods, pod := s.client.Typed.CoreV1().Pods(o.set.Namespace), o.pods[inst.ordinal]
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	if inst.isUp() && o.desiredMembers > 1 {
		// Evict, so that the PodDisruptionBudget keeps a node drain from stopping another member at the same time.
		return pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, DeleteOptions: options})
	}
	return pods.Delete(ctx, pod.Name, *options)
}

// executeEtcdStep carries out a step that is a request to etcd and not to Kubernetes.
func (s *session) executeEtcdStep(ctx context.Context, o *observation, st step) error {
	via, found := o.first(func(inst instance) bool { return inst.leader })
	if st.action == defragment {
		via, found = st.instance, true
	} else if !found {
		// The leader is unreachable from here, but any voting member forwards the request to it.
		via, found = o.first(func(inst instance) bool { return inst.isUp() && inst.id != st.instance.id })
	}
	if !found {
		return errors.New("no voter can be reached")
	}
	member, err := s.connect(ctx, o, via.ordinal)
	if err != nil {
		return err
	}
	if err := cluster.PassFence(ctx); err != nil {
		return err
	}
	maintenance := pb.NewMaintenanceClient(member.ActiveConnection())
	switch st.action {
	case defragment:
		_, err = maintenance.Defragment(ctx, &pb.DefragmentRequest{})
		s.defragmented[st.instance.ordinal] = err == nil
	case disarmNoSpace:
		err = disarmAlarms(ctx, maintenance, o.alarms, pb.AlarmType_NOSPACE)
	case disarmCorrupt:
		err = disarmAlarms(ctx, maintenance, o.alarms, pb.AlarmType_CORRUPT)
	case enableDowngrade:
		_, err = maintenance.Downgrade(ctx, &pb.DowngradeRequest{Action: pb.DowngradeRequest_ENABLE, Version: st.version.String()})
	case cancelDowngrade:
		_, err = maintenance.Downgrade(ctx, &pb.DowngradeRequest{Action: pb.DowngradeRequest_CANCEL})
	case addLearner:
		_, err = member.MemberAddAsLearner(ctx, []string{o.set.url(st.instance.ordinal, peerPort)})
	case promote:
		_, err = member.MemberPromote(ctx, st.instance.id)
	case transferLeader:
		_, err = member.MoveLeader(ctx, st.instance.id)
	case removeMember:
		_, err = member.MemberRemove(ctx, st.instance.id)
	}
	if errors.Is(err, rpctypes.ErrUnhealthy) {
		return errors.New("etcd allows it once its members have been connected for five seconds")
	}
	return err
}

// disarmAlarms disarms only the observed alarms of one type, and none that was raised since.
func disarmAlarms(ctx context.Context, maintenance pb.MaintenanceClient, alarms []*pb.AlarmMember, kind pb.AlarmType) error {
	for _, alarm := range alarms {
		if alarm.Alarm != kind {
			continue
		}
		if _, err := maintenance.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: kind}); err != nil {
			return err
		}
	}
	return nil
}
