package release

import (
	"context"
	"errors"
	"fmt"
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
	// Report, if set, receives progress events. It is called from many goroutines.
	Report func(release string, event apply.Event)
	// Operator is set when an operator is the caller, to the namespace/name of its Lease. While that Lease is held,
	// others may write to the operator's releases only after suspending them.
	Operator string
	// CacheDir, if set, is a local directory in which Apply and Diff remember the inputs that they have found to change
	// nothing, so that the next run need not render. It holds only empty files, and may be deleted at any time.
	CacheDir string

	// Tests set these.
	now        func() time.Time
	lockExpiry time.Duration
}

// run is the state that one command on one release starts from. Its steps read it, and return their results.
type run struct {
	*Runner
	store   store.Store
	saved   savedRecord
	api     *cluster.API
	applier *apply.Applier
	secrets *mask.Vault
	started time.Time
	// mustLock is set on a retry, if the previous attempt took no lock and then found that it had to write after all.
	mustLock bool
}

// startRun discovers the cluster's APIs and reads the release's record, concurrently. A run that may write first waits
// until no other run holds the release's lock.
func (r *Runner) startRun(ctx context.Context, namespace, name string, mayWrite bool) (*run, error) {
	run := &run{Runner: r, store: r.store(namespace, name), secrets: &mask.Vault{}, started: time.Now()}
	if r.now != nil {
		run.started = r.now()
	}
	var (
		snapshot store.Snapshot
		waited   bool
	)
	group, groupCtx := parallel.WithContext(ctx)
	group.Go(func() (err error) {
		run.api, err = r.Cluster.Discover(groupCtx)
		return err
	})
	group.Go(func() (err error) {
		if !mayWrite {
			snapshot, err = run.store.Read(groupCtx)
			return err
		}
		snapshot, err = run.store.ReadWhenUnlocked(groupCtx, func(holder string) {
			waited = true
			r.report(name, apply.Event{Message: "waiting for the run by " + holder})
		})
		return err
	})
	err := group.Wait()
	if err == nil && waited { // The other run may have installed CRDs.
		run.api, err = r.Cluster.Discover(ctx)
	}
	if err != nil {
		return nil, err
	}
	run.saved, err = decodeSnapshot(snapshot)
	if err != nil {
		return nil, err
	}
	run.secrets.LearnValues(run.saved.secretValues()...)
	run.applier = run.newApplier(run.saved.Readiness)
	return run, nil
}

func (r *run) newApplier(readiness apply.Readiness) *apply.Applier {
	return &apply.Applier{
		Cluster: r.Cluster, API: r.api, Name: r.store.Name, Namespace: r.store.Namespace, Previous: r.saved.Inventory,
		Readiness: readiness, Resizers: r.Resizers, Masker: r.secrets,
		Report: func(event apply.Event) { r.report(r.store.Name, event) },
	}
}

// withReadiness returns a copy of the run that judges health by readiness, and not by what the record has.
func (r *run) withReadiness(readiness apply.Readiness) *run {
	changed := *r
	changed.applier = r.newApplier(readiness)
	return &changed
}

// runAsWriter starts a run that may write, and calls attempt. It starts over if the record or a live object turns out
// to have changed since the attempt made its plan.
func (r *Runner) runAsWriter(ctx context.Context, namespace, name string, timeout time.Duration,
	attempt func(context.Context, *run) (*Result, error),
) (*Result, error) {
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel()
	mustLock := false
	for {
		run, err := r.startRun(ctx, namespace, name, true)
		if err != nil {
			return nil, err
		}
		run.mustLock = mustLock
		result, err := attempt(ctx, run)
		outdated := errors.Is(err, apply.ErrPlanOutdated)
		if !outdated && !errors.Is(err, store.ErrConflict) {
			return result, err
		}
		mustLock = mustLock || outdated
	}
}

// withOperator records which operator runs the release, if any. A suspended release keeps its operator.
func (r *run) withOperator(next record) record {
	if !r.saved.Suspended {
		next.Operator = r.Operator
	}
	return next
}

// beginWrite takes the lock and stores the intent in one write. If the namespace is missing, it creates it on request.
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
