package testkubelet

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// reportNodes makes each node Ready, gives it room for pods, and points the apiserver at this kubelet.
func (k *Kubelet) reportNodes(ctx context.Context) {
	nodes, _ := k.cache.Nodes().Lister().List(labels.Everything())
	address := corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: k.address.Addr().String()}
	for _, node := range nodes {
		if len(node.Status.Addresses) > 0 && node.Status.Addresses[0] == address {
			continue
		}
		node = node.DeepCopy()
		node.Status.Addresses = []corev1.NodeAddress{address}
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(k.address.Port())
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: now()}}
		if node.Status.Allocatable == nil {
			node.Status.Capacity = corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"),
				corev1.ResourcePods: resource.MustParse("250"),
			}
		}
		if _, err := k.api.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{}); err == nil {
			k.running.Go(func() { k.heartbeat(ctx, node.Name) })
		}
	}
}

// heartbeat keeps the node lifecycle controller from taking the node for dead.
func (k *Kubelet) heartbeat(ctx context.Context, node string) {
	leases := k.api.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Second):
			// A Lease is the rare object that an update creates.
			lease, _ := leases.Get(ctx, node, metav1.GetOptions{})
			lease.Name, lease.Spec = node, coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())}
			_, _ = leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
	}
}
