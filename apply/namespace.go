package apply

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
)

// CreateNamespace creates the release's namespace before the plan is executed, so that the record can be stored in it.
// The chart may still render the same Namespace. The label "name" is set because Helm sets it and policies select by
// it.
func (a *Applier) CreateNamespace(ctx context.Context) error {
	namespace := corev1ac.Namespace(a.Namespace).WithLabels(map[string]string{ReleaseLabel: "", "name": a.Namespace})
	_, err := a.Cluster.Typed.CoreV1().Namespaces().Apply(ctx, namespace, metav1.ApplyOptions{FieldManager: a.owner().manager()})
	return err
}
