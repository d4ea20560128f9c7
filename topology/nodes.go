package topology

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/topoform/topoform/cluster"
)

// Placement is all that the facts take from one node. While no node's placement changes, no fact does.
type Placement struct {
	ControlPlane bool
	// Worker says whether an ordinary pod can run there, now or once the node is back in service.
	Worker bool
	Zone   string
}

// ControlPlaneRoles lists the keys that mark a control plane node, as a label or as a taint.
func ControlPlaneRoles() []string {
	return []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}
}

// Place returns a node's placement. A node that is cordoned, draining or not ready keeps it, or budgets
// would vanish in the middle of an upgrade.
func Place(node *corev1.Node) Placement {
	return Placement{
		ControlPlane: slices.ContainsFunc(ControlPlaneRoles(), labels.Set(node.Labels).Has),
		Worker:       node.Labels[corev1.LabelOSStable] != "windows" && !slices.ContainsFunc(node.Spec.Taints, reserves),
		Zone:         node.Labels[corev1.LabelTopologyZone],
	}
}

// passingTaints holds parts of the taint keys that tell of a node's state and not of its purpose.
var passingTaints = [...]string{
	"node.kubernetes.io/",               // cordoned, not ready, unreachable, under pressure, out of service
	"node.cloudprovider.kubernetes.io/", // starting or shut down
	"node.cluster.x-k8s.io/",
	"ToBeDeletedByClusterAutoscaler",
	"cluster-autoscaler.kubernetes.io/", // start-up and status taints
	"karpenter.sh/",
	"aws-node-termination-handler/",
	"cloud.google.com/impending-node-termination",
	"medik8s.io/", // maintenance and remediation
	"kubevirt.io/drain",
	"/agent-not-ready", // network and storage agents, after each boot
	"readiness.k8s.io/",
}

// reserves reports whether a taint keeps ordinary pods off its node for good.
func reserves(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
		!slices.ContainsFunc(passingTaints[:], func(part string) bool { return strings.Contains(taint.Key, part) })
}

// census counts a cluster's nodes. One node may be in both pools.
type census struct{ controlPlane, workers tally }

func (c *census) take(ctx context.Context, client *cluster.Client) error {
	nodes := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Typed.CoreV1().Nodes().List(ctx, options)
	})
	err := nodes.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if node, ok := object.(*corev1.Node); ok {
			c.add(Place(node))
		}
		return nil
	})
	if err != nil {
		return readError("list nodes", err)
	}
	return nil
}

func (c *census) add(node Placement) {
	if node.ControlPlane {
		c.controlPlane.add(node.Zone)
	}
	if node.Worker {
		c.workers.add(node.Zone)
	}
}

func (c *census) modes() *declaredModes {
	byCount := [...]Mode{External, SingleReplica, DualReplica, HighlyAvailable}
	inferred := &declaredModes{controlPlane: byCount[min(c.controlPlane.nodes, 3)], workers: SingleReplica}
	if c.workers.nodes >= 2 {
		inferred.workers = HighlyAvailable
	}
	return inferred
}

type tally struct {
	nodes int
	zones []string
}

func (t *tally) add(zone string) {
	t.nodes++
	if i, known := slices.BinarySearch(t.zones, zone); zone != "" && !known {
		t.zones = slices.Insert(t.zones, i, zone)
	}
}

func (t *tally) pool(mode Mode) Pool {
	return newPool(mode, t.nodes, t.zones...)
}
