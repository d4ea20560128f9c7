package release

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrSuspended is what an operator gets for applying a release that a person has suspended.
var ErrSuspended = errors.New("the release is suspended")

// Suspend stops the operator from applying a release, so that a person can edit its objects or apply it.
// It returns once any apply in flight has ended.
func (r *Runner) Suspend(ctx context.Context, namespace, name string) error {
	return r.amend(ctx, namespace, name, func(next *record) { next.Suspended = true })
}

// Resume hands a release back to its operator, which then undoes whatever differs from its file.
func (r *Runner) Resume(ctx context.Context, namespace, name string) error {
	return r.amend(ctx, namespace, name, func(next *record) { next.Suspended = false })
}

// Disown is how an operator says that it no longer runs a release, which others may then write to.
func (r *Runner) Disown(ctx context.Context, namespace, name string) error {
	return r.amend(ctx, namespace, name, func(next *record) {
		if next.Operator == r.Operator {
			next.Operator = ""
		}
	})
}

// amend changes a release's record and nothing else.
func (r *Runner) amend(ctx context.Context, namespace, name string, change func(*record)) error {
	_, err := r.write(ctx, namespace, name, DefaultTimeout, func(ctx context.Context, run *run) (*Result, error) {
		if run.saved.secret == nil {
			return nil, run.store.notFound()
		}
		next := run.saved.draft()
		if change(next); reflect.DeepEqual(next, run.saved.record) {
			return nil, nil
		}
		_, err := run.store.replace(ctx, run.saved, next, "")
		return nil, err
	})
	return err
}

// changesOperator reports whether an operator has yet to note in the record that it runs the release.
func (r *run) changesOperator() bool {
	return r.Operator != "" && r.Operator != r.saved.Operator
}

// claim refuses a write that the release's operator would undo, and notes who runs the release now.
func (r *run) claim(ctx context.Context, next *record) error {
	other := r.saved.Operator
	if r.saved.Suspended {
		return nil
	}
	if next.Operator = r.Operator; other == "" || other == r.Operator {
		return nil
	}
	namespace, name, _ := strings.Cut(other, "/")
	lease, err := r.Cluster.Typed.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err == nil:
		spec := lease.Spec
		if spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.RenewTime == nil || spec.LeaseDurationSeconds == nil ||
			time.Since(spec.RenewTime.Time) > time.Duration(*spec.LeaseDurationSeconds)*time.Second {
			return nil
		}
	case !apierrors.IsForbidden(err):
		return fmt.Errorf("reading the Lease of the release's operator: %w", err)
	}
	return fmt.Errorf("release %s is run by the operator %s, which would undo this: change its release file, "+
		"or first run topoform suspend %[1]s -n %[3]s", r.store.name, other, r.store.namespace)
}
