package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ID returns a unique identifier of the cluster, which does not depend on its address or its kubeconfig context.
// Kubernetes has no such field, so by convention it is the UID of the namespace kube-system, which cannot be deleted.
func (c *Client) ID(ctx context.Context) (string, error) {
	if known := c.id.Load(); known != nil {
		return *known, nil
	}
	namespace, err := c.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("identifying the cluster: %w", err)
	}
	id := string(namespace.UID)
	c.id.Store(&id)
	return id, nil
}
