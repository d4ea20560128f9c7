package release

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/kube/lease"
)

// Disown records that the Runner's operator no longer runs a release, so that others may write to it.
func (r *Runner) Disown(ctx context.Context, namespace, name string) error {
	return r.updateRecord(ctx, namespace, name, func(next record) record {
		if next.Operator == r.Operator {
			next.Operator = ""
		}
		return next
	})
}

// changesOperator reports whether an operator has yet to note in the record that it runs the release.
func (r *run) changesOperator() bool {
	return r.Operator != "" && r.Operator != r.saved.Operator
}

// refuseIfRunByOperator returns an error if a live operator runs the release, since it would undo this run's changes.
func (r *run) refuseIfRunByOperator(ctx context.Context) error {
	other := r.saved.Operator
	if r.saved.Suspended || other == "" || other == r.Operator {
		return nil
	}
	namespace, name, _ := strings.Cut(other, "/")
	live, err := r.Cluster.Typed.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && !lease.IsHeld(live):
		return nil
	case err != nil && !apierrors.IsForbidden(err):
		return fmt.Errorf("reading the Lease of the release's operator: %w", err)
	}
	return fmt.Errorf("release %s is run by the operator %s, which would undo this: change its release file, "+
		"or first run topoform suspend %[1]s -n %[3]s", r.store.Name, other, r.store.Namespace)
}
