package apply

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// shareNamespace lets the release that set a Namespace's label or annotation first keep it.
func shareNamespace(_ context.Context, p *planner, s *step) error {
	if s.GroupKind() != kindNamespace {
		return nil
	}
	theirs := fieldsWhere(s.live.GetManagedFields(), func(manager string) bool {
		return strings.HasPrefix(manager, managerPrefix) && manager != p.manager()
	})
	for _, field := range []string{"labels", "annotations"} {
		wanted := asMap(s.edit().Field("metadata", field))
		for key, value := range wanted {
			if theirs.Has(fieldpath.MakePathOrDie("metadata", field, key)) && s.live.Text("metadata", field, key) != value {
				delete(wanted, key)
				s.next.Recheck = true
				s.warn("metadata.%s.%s stays as release %s set it", field, key, p.otherRelease(s.live))
			}
		}
	}
	return nil
}

// CreateNamespace makes the release's namespace ahead of the plan, for whatever must be stored there
// first. A chart may then render it. Helm sets the label "name", and policies select by it.
func (a *Applier) CreateNamespace(ctx context.Context) error {
	namespace := corev1ac.Namespace(a.Namespace).WithLabels(map[string]string{ReleaseLabel: "", "name": a.Namespace})
	_, err := a.Cluster.Typed.CoreV1().Namespaces().Apply(ctx, namespace, metav1.ApplyOptions{FieldManager: a.manager()})
	return err
}

// CreatesNamespace reports whether the plan makes the namespace.
func (p *Plan) CreatesNamespace(name string) bool {
	return slices.ContainsFunc(p.steps, func(s *step) bool {
		return s.GroupKind() == kindNamespace && s.Name == name && s.Action == Create
	})
}
