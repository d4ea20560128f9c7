package release

import (
	"context"
	"errors"
	"reflect"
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
