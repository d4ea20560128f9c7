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

// Placement is everything that the facts use of one node. The facts can change only if some node's Placement does.
type Placement struct {
	ControlPlane bool
	// Worker says whether an ordinary pod can run there, now or once the node is back in service.
	Worker bool
	// OptIn is set if the node would be a worker but for the taint of its architecture, as on GKE's Arm nodes.
	OptIn bool
	// OnDemand is set for a worker that was provisioned for the pods that needed it.
	OnDemand bool
	Zone     string
}

// ControlPlaneRoles lists the keys that mark a control plane node, as a label or as a taint.
func ControlPlaneRoles() []string {
	return []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}
}

// Place returns a node's placement. Cordoning, draining and readiness do not change it, because budgets would otherwise
// be removed in the middle of an upgrade.
func Place(node *corev1.Node) Placement {
	linux := node.Labels[corev1.LabelOSStable] != "windows"
	dedications := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool { return !isDedicationTaint(taint) })
	worker := linux && len(dedications) == 0
	return Placement{
		ControlPlane: slices.ContainsFunc(ControlPlaneRoles(), labels.Set(node.Labels).Has),
		Worker:       worker,
		OptIn:        linux && len(dedications) == 1 && dedications[0].Key == corev1.LabelArchStable,
		OnDemand:     worker && isProvisionedOnDemand(node),
		Zone:         node.Labels[corev1.LabelTopologyZone],
	}
}

// transientTaints holds substrings of the taint keys that describe a node's current state, and not its purpose.
var transientTaints = [...]string{
	"node.kubernetes.io/",               // cordoned, not ready, unreachable, under pressure, out of service
	"node.cloudprovider.kubernetes.io/", // starting or shut down
	"node.cluster.x-k8s.io/",
	"ToBeDeletedByClusterAutoscaler",
	"cluster-autoscaler.kubernetes.io/", // start-up and status taints
	"karpenter.sh/disrupt",              // disrupted, and disruption before v1
	"karpenter.sh/unregistered",
	"aws-node-termination-handler/",
	"cloud.google.com/impending-node-termination",
	"medik8s.io/", // maintenance and remediation
	"kubevirt.io/drain",
	"/agent-not-ready", // network and storage agents, after each boot
	"readiness.k8s.io/",
}

// isDedicationTaint reports whether a taint permanently keeps ordinary pods off its node.
func isDedicationTaint(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != fargateKey &&
		!slices.ContainsFunc(transientTaints[:], func(part string) bool { return strings.Contains(taint.Key, part) })
}

// nodeCounts counts a cluster's nodes by pool. One node may be in both pools.
type nodeCounts struct {
	nodes                        int
	controlPlane, workers, optIn poolCount
	onDemand                     bool
}

func (c *nodeCounts) countNodes(ctx context.Context, client *cluster.Client) error {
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

func (c *nodeCounts) add(node Placement) {
	c.nodes++
	c.onDemand = c.onDemand || node.OnDemand
	if node.OptIn {
		c.optIn.add(node.Zone)
	}
	if node.ControlPlane {
		c.controlPlane.add(node.Zone)
	}
	if node.Worker {
		c.workers.add(node.Zone)
	}
}

// pools returns both pools. Their modes are the declared ones or, if declared is nil, follow from the counts.
func (c *nodeCounts) pools(declared *declaredModes, elastic bool) (controlPlane, workers Pool) {
	working := c.workers
	if working.nodes == 0 {
		working = c.optIn // In a cluster with no other workers, every workload has to tolerate their taint.
	}
	if declared == nil {
		byCount := [...]Mode{External, SingleReplica, DualReplica, HighlyAvailable}
		declared = &declaredModes{controlPlane: byCount[min(c.controlPlane.nodes, 3)], workers: SingleReplica}
		if working.nodes >= 2 || elastic {
			declared.workers = HighlyAvailable
		}
	}
	workers = working.pool(declared.workers)
	if elastic && workers.Mode == HighlyAvailable {
		workers.Elastic, workers.Quorum = true, 3
	}
	return c.controlPlane.pool(declared.controlPlane), workers
}

type poolCount struct {
	nodes int
	zones []string
}

func (t *poolCount) add(zone string) {
	t.nodes++
	if i, known := slices.BinarySearch(t.zones, zone); zone != "" && !known {
		t.zones = slices.Insert(t.zones, i, zone)
	}
}

func (t *poolCount) pool(mode Mode) Pool {
	return newPool(mode, t.nodes, t.zones...)
}
