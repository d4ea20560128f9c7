package topology

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/cluster"
)

// Some clusters provision a node whenever a pod needs one. Their node count follows from the number of replicas, so it
// cannot also be used to decide that number. Their worker pool is called elastic.

// fargateKey is both a label and a taint of each Fargate node. Fargate schedules ordinary pods there despite the taint.
const fargateKey = "eks.amazonaws.com/compute-type"

// isProvisionedOnDemand reports whether a node was created for the pods that needed it.
func isProvisionedOnDemand(node *corev1.Node) bool {
	onFargate := node.Labels[fargateKey] == "fargate" ||
		slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == fargateKey })
	byKarpenter := node.Labels["karpenter.sh/nodepool"] != ""
	byAutopilot := strings.HasPrefix(node.Name, "gk3-") // Only its name marks a node of GKE Autopilot.
	return onFargate || byKarpenter || byAutopilot
}

// isElastic reports whether the cluster adds workers when pods need them, even if it has none yet.
func (c *nodeCounts) isElastic(api *cluster.API) bool {
	_, karpenter := api.Resource(schema.GroupVersionKind{Group: "karpenter.sh", Kind: "NodePool"})
	// Any GKE cluster may serve Autopilot's API, so the API counts only while there is no node to go by.
	autopilot := c.nodes == 0 && slices.ContainsFunc(api.Versions(), func(version string) bool { return strings.HasPrefix(version, "auto.gke.io/") })
	return c.onDemand || karpenter || autopilot
}
