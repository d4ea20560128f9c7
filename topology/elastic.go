package topology

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/cluster"
)

// Where nodes are made for the pods that need them, their count follows the replicas. It cannot also decide them.

// fargate is a label and a taint of each Fargate node. Its scheduler places ordinary pods there all the same.
const fargate = "eks.amazonaws.com/compute-type"

// isProvisionedOnDemand reports whether a node is Fargate's, Karpenter's or GKE Autopilot's, which only its name tells.
func isProvisionedOnDemand(node *corev1.Node) bool {
	return node.Labels[fargate] == "fargate" || slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == fargate }) ||
		node.Labels["karpenter.sh/nodepool"] != "" || strings.HasPrefix(node.Name, "gk3-")
}

// isElastic reports whether more workers come when pods need them, though there may be none yet.
func (c *nodeCounts) isElastic(api *cluster.API) bool {
	_, karpenter := api.Resource(schema.GroupVersionKind{Group: "karpenter.sh", Kind: "NodePool"})
	// Any GKE cluster may serve Autopilot's API, so it counts only until there is a node to tell by.
	autopilot := c.nodes == 0 && slices.ContainsFunc(api.Versions(), func(version string) bool { return strings.HasPrefix(version, "auto.gke.io/") })
	return c.onDemand || karpenter || autopilot
}
