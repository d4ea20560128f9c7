package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// planReplacement decides on an object whose immutable fields have changed. Those that lose nothing by
// it are replaced. For any other the user must say so.
func (p *planner) planReplacement(ctx context.Context, s *step, fields []string) error {
	kind := s.GroupKind()
	harmless := kind == kindJob || kind == kindRoleBinding || kind == kindClusterRoleBinding
	if kind == kindStatefulSet {
		var err error
		if fields, err = p.planMigration(ctx, s); err != nil {
			return err
		}
		harmless = s.migration != nil
	}
	changed := strings.Join(fields, ", ")
	if !harmless && !p.Recreate.Matches(s.ID) {
		return fmt.Errorf("%s cannot be changed: pass --recreate %s to delete the object and create it anew", changed, s.ID)
	}
	if s.migration == nil {
		loss, err := keepData(ctx, p, s)
		if err != nil {
			return err
		} else if loss != "" {
			return fmt.Errorf("%s cannot be changed, and replacing it is refused: %s", changed, loss)
		}
	}

	replacing := &Replacing{Orphans: s.migration != nil}
	if replicas, set := s.live.Field("spec", "replicas").(int64); set && slices.Contains(s.next.Ignored, replicasPointer) {
		replacing.Replicas = &replicas
	}
	s.Action, s.Note = Replace, changed+" cannot be changed in place"
	if s.migration != nil {
		s.Note += "; its pods keep running and its volumes stay"
	}
	s.After = p.predict(s.live, s.object, s.handover)

	// The successor starts from the chart, not from what was fitted to the live object.
	s.object, s.handover, s.next.Dropped, s.warnings = s.want.Object, noHandover(), nil, nil
	withholdTrafficDistribution(p, s)
	s.succeed(replacing)
	return p.checkCreation(ctx, s)
}

// staysHeadless reports a Service that is to get an address. The apiserver takes that, and gives it none.
func (p *planner) staysHeadless(s *step) bool {
	return s.GroupKind() == kindService && s.live.Text("spec", "clusterIP") == corev1.ClusterIPNone &&
		s.want.Text("spec", "clusterIP") == "" && s.want.Field("spec", "clusterIPs") == nil &&
		s.want.Text("spec", "type") != string(corev1.ServiceTypeExternalName) &&
		!slices.Contains(s.next.Ignored, "/spec/clusterIP") &&
		fieldsOwnedBy(s.live.GetManagedFields(), p.manager()).Has(fieldpath.MakePathOrDie("spec", "clusterIP"))
}

// succeed carries over to a new object what its predecessor had.
func (s *step) succeed(replacing *Replacing) {
	s.next.Replacing = replacing
	if replacing != nil && replacing.Replicas != nil && slices.Contains(s.next.Ignored, replicasPointer) {
		_ = unstructured.SetNestedField(s.edit().Object, *replacing.Replicas, "spec", "replicas")
	}
}

// checkCreation makes sure that the object could be created if its namesake were gone. The apiserver
// validates and admits an object before it finds the name taken.
func (p *planner) checkCreation(ctx context.Context, s *step) error {
	_, err := p.create(ctx, s, true)
	switch {
	case err == nil || apierrors.IsAlreadyExists(err):
		return nil
	case p.Preview && unauthorized(err):
		p.approximate.Store(true)
		return nil
	case len(causes(err)) > 0 && !slices.ContainsFunc(causes(err), func(cause metav1.StatusCause) bool {
		return !strings.Contains(cause.Message, "already allocated") || s.meta == nil
	}):
		return nil // A Service's address or port, which the old one holds.
	default:
		return err
	}
}

// makeRoom removes the object that a step replaces, or waits for one that is already going.
func (a *Applier) makeRoom(ctx context.Context, s *step) error {
	if s.meta == nil || s.Action == Update {
		return nil
	}
	if s.Action == Replace {
		if s.GroupKind() == kindJob {
			if err := a.letJobFinish(ctx, s); err != nil {
				return err
			}
		}
		propagation := metav1.DeletePropagationBackground
		if s.migration != nil {
			propagation = metav1.DeletePropagationOrphan
		}
		if err := a.delete(ctx, s, propagation); err != nil {
			return err
		}
	}
	s.live = nil
	if err := a.awaitDeletion(ctx, s); err != nil || s.migration == nil {
		return err
	}
	return a.labelPods(ctx, s) // The old set may have made another pod before it went.
}
