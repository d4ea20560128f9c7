package testkubelet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// reportNodes tells the apiserver that each node's kubelet is this one.
func (k *Kubelet) reportNodes(ctx context.Context) {
	nodes, _ := k.cache.Nodes().Lister().List(labels.Everything())
	addresses := []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: k.address.Addr().String()}}
	port := int32(k.address.Port())
	for _, node := range nodes {
		if !slices.Equal(node.Status.Addresses, addresses) || node.Status.DaemonEndpoints.KubeletEndpoint.Port != port {
			node = node.DeepCopy()
			node.Status.Addresses, node.Status.DaemonEndpoints.KubeletEndpoint.Port = addresses, port
			_, _ = k.api.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
		}
	}
}
