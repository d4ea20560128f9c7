package etcd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/cluster"
)

// relocationRetryInterval is how long to wait before evicting a member again after it failed to change zones.
const relocationRetryInterval = time.Hour

// readPlacement adds what the rules in rules_zones.go need to the observation.
func (s *session) readPlacement(ctx context.Context, o *observation) (err error) {
	if err := s.readZones(ctx, o); err != nil {
		return err
	}
	if r, pending := o.pendingRelocation(); pending {
		inst, pod := &o.instances[r.ordinal], o.pods[r.ordinal]
		inst.relocationFailed = pod != nil && pod.UID != r.pod && (inst.unschedulable || inst.zone == r.zone)
	}
	if o.count(func(inst instance) bool { return o.inCrowdedZone(inst) || inst.unschedulable || inst.stuckTerminating }) > 0 {
		o.schedulableZones, err = s.listSchedulableZones(ctx, o.set)
	}
	return err
}

// readZones sets each instance's zone from the node that its pod runs on.
func (s *session) readZones(ctx context.Context, o *observation) error {
	for i, pod := range o.pods {
		if pod == nil || pod.Spec.NodeName == "" {
			continue
		}
		node, err := s.client.Typed.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
		if cluster.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil {
			o.instances[i].zone = node.Labels[corev1.LabelTopologyZone]
			o.instances[i].witness = o.witnessZone != "" && o.instances[i].zone == o.witnessZone
		}
	}
	return nil
}

// listSchedulableZones lists the zones that have a node whose labels and taints allow a member's pod. It does not check
// free capacity.
func (s *session) listSchedulableZones(ctx context.Context, set *memberSet) ([]string, error) {
	pod := &corev1.Pod{Spec: set.Spec.Template.Spec}
	nodes, err := s.client.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{
		LabelSelector: labels.Set(pod.Spec.NodeSelector).String(), ResourceVersion: "0",
	})
	if err != nil {
		return nil, err
	}
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	var zones []string
	for _, node := range nodes.Items {
		matches, _ := affinity.Match(&node)
		_, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, repels, false)
		if zone := node.Labels[corev1.LabelTopologyZone]; zone != "" && matches && !repelled && !node.Spec.Unschedulable {
			zones = append(zones, zone)
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones), nil
}

// checkWitnessZone catches a misspelled witness zone, which would make every real zone count as a full site.
func (s *session) checkWitnessZone(ctx context.Context, zone string) error {
	nodes, err := s.client.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{
		LabelSelector: labels.Set{corev1.LabelTopologyZone: zone}.String(), Limit: 1,
	})
	if err != nil {
		return fmt.Errorf("looking for the witness zone: %w", err)
	}
	if len(nodes.Items) == 0 {
		return fmt.Errorf("witnessZone is %q, but no node has that as its label %s", zone, corev1.LabelTopologyZone)
	}
	return nil
}

// relocation describes the last eviction that was meant to move a member out of a zone. It is stored on the member
// record, so that a member that cannot move is not evicted again and again.
type relocation struct {
	ordinal int
	pod     types.UID
	zone    string
	at      time.Time
}

func (r relocation) String() string {
	return fmt.Sprintf("%d %s %s %d", r.ordinal, r.pod, r.zone, r.at.Unix())
}

// pendingRelocation returns the recorded relocation, unless it has succeeded or expired.
func (o *observation) pendingRelocation() (r relocation, pending bool) {
	var seconds int64
	_, err := fmt.Fscan(strings.NewReader(o.record.Annotations[relocationAnnotation]), &r.ordinal, &r.pod, &r.zone, &seconds)
	r.at = time.Unix(seconds, 0)
	if err != nil || r.ordinal < 0 || r.ordinal >= MaxMembers || time.Since(r.at) > relocationRetryInterval {
		return r, false
	}
	inst := o.instances[r.ordinal]
	return r, inst.isVoter() && (inst.zone == "" || inst.zone == r.zone)
}
