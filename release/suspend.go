package release

import (
	"context"
	"reflect"
)

// Suspend stops the operator from applying a release, so that a person can edit its objects or apply it.
// It returns once any apply in flight has ended.
func (r *Runner) Suspend(ctx context.Context, namespace, name string) error {
	return r.setSuspended(ctx, namespace, name, true)
}

// Resume hands a release back to its operator, which then undoes whatever differs from its file.
func (r *Runner) Resume(ctx context.Context, namespace, name string) error {
	return r.setSuspended(ctx, namespace, name, false)
}

func (r *Runner) setSuspended(ctx context.Context, namespace, name string, suspended bool) error {
	return r.updateRecord(ctx, namespace, name, func(next record) record {
		next.Suspended = suspended
		return next
	})
}

// updateRecord changes a release's record, and no object.
func (r *Runner) updateRecord(ctx context.Context, namespace, name string, change func(record) record) error {
	_, err := r.runAsWriter(ctx, namespace, name, DefaultTimeout, func(ctx context.Context, run *run) (*Result, error) {
		if !run.saved.Exists() {
			return nil, notFoundError(run.store)
		}
		next := change(run.saved.record)
		if reflect.DeepEqual(next, run.saved.record) {
			return nil, nil
		}
		encoded, err := next.encode()
		if err != nil {
			return nil, err
		}
		_, err = run.store.Replace(ctx, run.saved.Snapshot, encoded)
		return nil, err
	})
	return err
}
