package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/release/internal/store"
)

// Runner applies releases to one cluster, and keeps their records there. It holds no state of its own, and
// is safe for concurrent use.
type Runner struct {
	Cluster *cluster.Client
	// Resizers change the membership of the StatefulSets that name them. builtin:etcd needs those of package etcd.
	Resizers map[string]apply.Resizer
	// Report, if set, receives progress. It is called from many goroutines.
	Report func(release string, event apply.Event)
	// Operator is namespace/name of the Lease under which an operator calls. While that Lease is held,
	// others may write to its releases only once they are suspended.
	Operator string
	// CacheDir, if set, is a local directory in which Apply and Diff remember the inputs that they have found to change
	// nothing, so that the next run need not render. It holds only empty files, and may be deleted at any time.
	CacheDir string

	// Tests set these.
	now        func() time.Time
	lockExpiry time.Duration
}

// run is what one pass over one release starts from. The steps of the pass read it, and return their results.
type run struct {
	*Runner
	store   store.Store
	saved   savedRecord
	api     *cluster.API
	applier *apply.Applier
	secrets *mask.Vault
	started time.Time
	// mustLock is set where the pass before found nothing to change, and then met something after all.
	mustLock bool
}

// startRun reads the cluster's API and the release's record together. A writer waits for any other.
func (r *Runner) startRun(ctx context.Context, namespace, name string, writer bool) (*run, error) {
	opened := &run{Runner: r, store: r.store(namespace, name), secrets: &mask.Vault{}, started: time.Now()}
	if r.now != nil {
		opened.started = r.now()
	}
	var waited bool
	var snapshot store.Snapshot
	group, groupCtx := parallel.WithContext(ctx)
	group.Go(func() (err error) {
		opened.api, err = r.Cluster.Discover(groupCtx)
		return err
	})
	group.Go(func() (err error) {
		if !writer {
			snapshot, err = opened.store.Read(groupCtx)
			return err
		}
		snapshot, err = opened.store.ReadUnlocked(groupCtx, func(holder string) {
			waited = true
			r.report(name, apply.Event{Message: "waiting for the run by " + holder})
		})
		return err
	})
	err := group.Wait()
	if err == nil && waited { // The other run may have brought CRDs.
		opened.api, err = r.Cluster.Discover(ctx)
	}
	if err == nil {
		opened.saved, err = decodeSnapshot(snapshot)
	}
	if err != nil {
		return nil, err
	}
	opened.secrets.LearnValues(slices.Concat(opened.saved.Generated.Secrets(), opened.saved.Inputs.Secrets)...)
	opened.applier = opened.newApplier(opened.saved.Readiness)
	return opened, nil
}

func (r *run) newApplier(readiness apply.Readiness) *apply.Applier {
	return &apply.Applier{
		Cluster: r.Cluster, API: r.api, Name: r.store.Name, Namespace: r.store.Namespace, Previous: r.saved.Inventory,
		Readiness: readiness, Resizers: r.Resizers, Masker: r.secrets,
		Report: func(event apply.Event) { r.report(r.store.Name, event) },
	}
}

// withReadiness returns the run with another meaning of healthy than the record's.
func (r *run) withReadiness(readiness apply.Readiness) *run {
	changed := *r
	changed.applier = r.newApplier(readiness)
	return &changed
}

// runAsWriter runs one attempt at changing a release, and another whenever what it was planned from turns out to be stale.
func (r *Runner) runAsWriter(ctx context.Context, namespace, name string, timeout time.Duration,
	attempt func(context.Context, *run) (*Result, error),
) (*Result, error) {
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	for mustLock := false; ; {
		opened, err := r.startRun(ctx, namespace, name, true)
		if err != nil {
			return nil, err
		}
		opened.mustLock = mustLock
		result, err := attempt(ctx, opened)
		outdated := errors.Is(err, apply.ErrPlanOutdated)
		if !outdated && !errors.Is(err, store.ErrConflict) {
			return result, err
		}
		mustLock = mustLock || outdated
	}
}

// withOperator notes in the record who runs the release now.
func (r *run) withOperator(next record) record {
	if !r.saved.Suspended {
		next.Operator = r.Operator
	}
	return next
}

// beginWrite takes the lock and records the intent, in one write.
func (r *run) beginWrite(ctx context.Context, intent record, createNamespace bool) (context.Context, recordLock, error) {
	if err := r.refuseIfRunByOperator(ctx); err != nil {
		return nil, recordLock{}, err
	}
	locked, held, err := r.acquireLock(ctx, intent)
	if !apierrors.IsNotFound(err) {
		return locked, held, err
	}
	if !createNamespace {
		return nil, recordLock{}, fmt.Errorf("namespace %s %w", r.store.Namespace, ErrNoNamespace)
	}
	if err := r.applier.CreateNamespace(ctx); err != nil {
		return nil, recordLock{}, fmt.Errorf("creating namespace %s: %w", r.store.Namespace, err)
	}
	return r.acquireLock(ctx, intent)
}

func (r *run) acquireLock(ctx context.Context, intent record) (context.Context, recordLock, error) {
	encoded, err := intent.encode()
	if err != nil {
		return nil, recordLock{}, err
	}
	ctx, held, err := r.store.Lock(ctx, r.saved.Snapshot, encoded)
	return ctx, recordLock{held}, err
}

func (r *Runner) report(release string, event apply.Event) {
	if r.Report != nil {
		r.Report(release, event)
	}
}

func (r *run) warn(message string) {
	r.report(r.store.Name, apply.Event{Message: r.secrets.Text(message), Warning: true})
}
