package release

import (
	"context"
	"errors"
	"fmt"

	"github.com/topoform/topoform/internal/format/helmrelease"
)

// Leave hands a release's objects over to Helm without changing their content, and deletes the release's record and
// revisions. `helm upgrade --install` then accepts the objects as its own.
func (r *Runner) Leave(ctx context.Context, namespace, name string) error {
	_, err := r.runAsWriter(ctx, namespace, name, DefaultTimeout, func(ctx context.Context, run *run) (*Result, error) {
		if err := run.checkCanLeave(ctx); err != nil {
			return nil, err
		}
		next := run.withOperator(run.saved.record)
		ctx, lock, err := run.beginWrite(ctx, next, false)
		if err != nil {
			return nil, err
		}
		err = run.applier.GiveToHelm(ctx, next.Inventory)
		if err == nil {
			err = run.deleteUnlistedRevisions(ctx, record{})
		}
		if err != nil {
			return nil, errors.Join(err, lock.unlock(ctx, next))
		}
		return nil, lock.Remove(ctx)
	})
	return err
}

func (r *run) checkCanLeave(ctx context.Context) error {
	name, namespace := r.store.Name, r.store.Namespace
	if !r.saved.Exists() {
		return notFoundError(r.store)
	}
	if !r.saved.hasRevision() || r.saved.current().State == Deleting {
		return fmt.Errorf("release %s is deleted, and its record may hold the only passwords to the volumes that it left: "+
			"apply it again first", name)
	}
	stale, err := helmrelease.Last(ctx, r.Cluster, namespace, name)
	if stale != nil {
		return fmt.Errorf("release %s still has Helm's history from before its adoption, and Helm's next upgrade would delete "+
			"whatever has left the chart since, volumes included; first run: kubectl delete secret -n %s -l owner=helm,name=%[1]s", name, namespace)
	}
	return err
}
