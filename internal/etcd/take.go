package etcd

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
)

const (
	fieldManager = "topoform-membership"
	stepTimeout  = 15 * time.Second
	// shelfLife is how long an observation may be acted on. A process that was paused for longer may no
	// longer be the one in charge.
	shelfLife = 45 * time.Second
)

// take carries out one step. A write names the version, UID or member ID that it was decided on, so it fails
// if that has changed since, or if it is repeated. etcd itself refuses a second learner, or a second member at one URL.
func (s *session) take(ctx context.Context, o *observation, p step) (err error) {
	ctx, cancel := context.WithTimeout(ctx, min(stepTimeout, shelfLife-time.Since(o.began)))
	defer cancel()
	core, namespace := s.client.Typed.CoreV1(), o.set.Namespace
	switch p.action {
	case writeRecord:
		if r := newRecord(o); r.exists() {
			_, err = core.ConfigMaps(namespace).Update(ctx, &r.ConfigMap, metav1.UpdateOptions{FieldManager: fieldManager})
		} else {
			_, err = core.ConfigMaps(namespace).Create(ctx, &r.ConfigMap, metav1.CreateOptions{FieldManager: fieldManager})
		}
	case scale:
		_, err = s.client.Typed.AppsV1().StatefulSets(namespace).UpdateScale(ctx, o.set.Name, &autoscalingv1.Scale{
			ObjectMeta: metav1.ObjectMeta{Name: o.set.Name, ResourceVersion: o.set.ResourceVersion},
			Spec:       autoscalingv1.ScaleSpec{Replicas: int32(p.pods)},
		}, metav1.UpdateOptions{FieldManager: fieldManager})
	case clearVolume:
		claim := o.claims[p.seat.ordinal]
		err = core.PersistentVolumeClaims(namespace).Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
	case restartPod:
		pod := o.pods[p.seat.ordinal]
		options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
		if p.seat.isUp() && o.want > 1 {
			// Through the budget, or a drain could take another member in the same instant.
			return core.Pods(namespace).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, DeleteOptions: options})
		}
		err = core.Pods(namespace).Delete(ctx, pod.Name, *options)
	default:
		err = s.reconfigure(ctx, o, p)
	}
	return err
}

func (s *session) reconfigure(ctx context.Context, o *observation, p step) error {
	through, found := o.first(func(t seat) bool { return t.leader })
	if !found {
		// Any voter passes a change on to a leader that cannot be reached from here.
		through, found = o.first(func(t seat) bool { return t.isUp() && t.id != p.seat.id })
	}
	if !found {
		return errors.New("no voter can be reached")
	}
	link, err := s.link(ctx, o, through.ordinal)
	if err != nil {
		return err
	}
	if err := cluster.PassFence(ctx); err != nil {
		return err
	}
	switch p.action {
	case addLearner:
		_, err = link.MemberAddAsLearner(ctx, []string{o.set.url(p.seat.ordinal, peerPort)})
	case promote:
		_, err = link.MemberPromote(ctx, p.seat.id)
	case moveLeader:
		_, err = link.MoveLeader(ctx, p.seat.id)
	case remove:
		_, err = link.MemberRemove(ctx, p.seat.id)
	}
	if errors.Is(err, rpctypes.ErrUnhealthy) {
		return errors.New("etcd allows it once its members have been connected for five seconds")
	}
	return err
}
