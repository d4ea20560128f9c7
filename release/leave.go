package release

import (
	"context"
	"errors"
)

// Leave hands a release's objects to Helm as they are, and forgets the release with its history.
// `helm upgrade --install` then finds them to be its own.
func (r *Runner) Leave(ctx context.Context, namespace, name string) error {
	_, err := r.write(ctx, namespace, name, DefaultTimeout, func(ctx context.Context, run *run) (*Result, error) {
		if run.saved.secret == nil {
			return nil, run.store.notFound()
		}
		next := run.saved.draft()
		ctx, lock, err := run.begin(ctx, next, false)
		if err != nil {
			return nil, err
		}
		if err = run.applier.GiveToHelm(ctx, next.Inventory); err == nil {
			err = run.sweepRevisions(ctx, &record{})
		}
		if err != nil {
			return nil, errors.Join(err, lock.unlock(ctx, next))
		}
		return nil, lock.remove(ctx)
	})
	return err
}
