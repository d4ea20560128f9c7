package apply

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
)

// CreateNamespace makes the release's namespace ahead of the plan, for whatever must be stored there
// first. A chart may then render it. Helm sets the label "name", and policies select by it.
func (a *Applier) CreateNamespace(ctx context.Context) error {
	namespace := corev1ac.Namespace(a.Namespace).WithLabels(map[string]string{ReleaseLabel: "", "name": a.Namespace})
	_, err := a.Cluster.Typed.CoreV1().Namespaces().Apply(ctx, namespace, metav1.ApplyOptions{FieldManager: a.owner().manager()})
	return err
}
