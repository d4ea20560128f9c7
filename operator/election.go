package operator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/lease"
	"github.com/topoform/topoform/topology"
)

var errLeaseLost = errors.New("the Lease was lost, so this process has stopped writing; start it again")

type leaseTiming struct{ lease, renewDeadline, retry time.Duration }

// timingFor returns the timings that OpenShift recommends. The leader survives an apiserver outage of 78 s, or of 180 s
// on a single node, where no standby could take over.
func timingFor(facts *topology.Facts) leaseTiming {
	if facts.ControlPlane.Mode == topology.SingleReplica {
		return leaseTiming{270 * time.Second, 240 * time.Second, 60 * time.Second}
	}
	return leaseTiming{137 * time.Second, 107 * time.Second, 26 * time.Second}
}

// election is client-go's leader election plus a watch on the Lease. client-go only polls, so it would take a minute or
// two to notice that the Lease was released or taken by someone else.
type election struct {
	*fencedLock

	client *cluster.Client
	leases coordination.LeaseInterface
	name   string
	log    *slog.Logger
	// vacated fires when the Lease has no holder, and notOurs whenever this process is not its holder.
	vacated, notOurs signal
	leading          atomic.Bool
	// requests receives the value of the Lease's reconcile annotation.
	requests mailbox[string]
}

func newElection(ctx context.Context, options *Options, timing leaseTiming) (*election, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	e := &election{
		client: options.Cluster, leases: options.Cluster.Typed.CoordinationV1().Leases(options.Namespace),
		name: options.Name, log: options.Log, vacated: newSignal(), notOurs: newSignal(), requests: newMailbox[string](),
		fencedLock: &fencedLock{timing: timing, Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: options.Namespace, Name: options.Name},
			Client:     options.Cluster.Typed.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.String(10)},
		}},
	}
	e.readLease = func(ctx context.Context) (*coordinationv1.Lease, error) {
		return e.leases.Get(ctx, e.name, metav1.GetOptions{})
	}
	// Fail now if the Lease can never be acquired, as with a missing namespace or missing permissions. client-go would
	// retry forever, and the process would look like a healthy standby.
	_, err = e.readLease(ctx)
	if apierrors.IsNotFound(err) {
		live := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.name}}
		_, err = e.leases.Create(ctx, live, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	if err != nil && !isTransient(err) && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil {
		return nil, fmt.Errorf("the operator's Lease %s, which -n and --name choose: %w", e.Describe(), err)
	}
	return e, nil
}

// lead waits for the Lease, calls work, and then releases the Lease. work gets a context that ends if the Lease is
// lost, and a client that writes only while the Lease is held. If ctx ends during the wait, work is not called.
func (e *election) lead(ctx context.Context, work func(leaseCtx context.Context, fenced *cluster.Client) error) error {
	fenced, err := e.fenceClient(e.client)
	if err != nil {
		return err
	}
	// The Lease is renewed until the work has stopped, which is some time after ctx has ended.
	leaseCtx, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer func() {
		end(nil)
		background.Wait()
		e.leading.Store(false)
		e.releaseLease(leaseCtx)
	}()
	background.Go(func() { listAndWatch(leaseCtx, "the Lease", e.leases, selectByName(e.name), e.onLeaseChange) })

	e.log.Info("waiting for the Lease", "lease", e.Describe(), "identity", e.Identity())
	won := newSignal()
	background.Go(func() { end(e.campaign(leaseCtx, won)) })
	select {
	case <-ctx.Done():
		return nil
	case <-leaseCtx.Done():
		return context.Cause(leaseCtx)
	case <-won:
	}
	e.leading.Store(true)
	e.log.Info("leading", "lease", e.Describe())
	background.Go(func() { end(e.waitForLoss(leaseCtx)) })
	err = work(leaseCtx, fenced)
	return errors.Join(context.Cause(leaseCtx), err)
}

func (e *election) onLeaseChange(leases map[string]*coordinationv1.Lease, _ bool) {
	live := leases[e.name]
	if lease.Holder(live) != e.Identity() {
		e.notOurs.notify()
	}
	if live != nil && live.Annotations[requestAnnotation] != "" {
		e.requests.put(live.Annotations[requestAnnotation])
	}
	// A deleted Lease does not count as vacant, because its holder may not have noticed yet.
	if live != nil && lease.Holder(live) == "" {
		e.vacated.notify()
	}
}

// campaign runs client-go's elector until the Lease is lost. Whenever the Lease becomes vacant it restarts the elector,
// because a new elector tries to acquire the Lease at once.
func (e *election) campaign(ctx context.Context, won signal) error {
	for ctx.Err() == nil && !e.wasEverHeld() {
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: e.fencedLock, LeaseDuration: e.timing.lease, RenewDeadline: e.timing.renewDeadline, RetryPeriod: e.timing.retry,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { won.notify() }, OnStoppedLeading: func() {}},
		})
		if err != nil {
			return err
		}
		attempt, abandon := context.WithCancel(ctx)
		go func() {
			select {
			case <-attempt.Done():
			case <-e.vacated:
				parallel.Sleep(attempt, 100*time.Millisecond) // Let an attempt that is in flight finish.
				e.callIfNeverHeld(abandon)
			}
		}()
		elector.Run(attempt)
		abandon()
	}
	return errLeaseLost
}

// waitForLoss returns errLeaseLost once the Lease is deleted or has another holder. The watch may be stale, so a read
// confirms the loss.
func (e *election) waitForLoss(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-e.notOurs:
		}
		live, err := e.readLease(ctx)
		if apierrors.IsNotFound(err) || err == nil && lease.Holder(live) != e.Identity() {
			return errLeaseLost
		} else if err != nil {
			parallel.Sleep(ctx, time.Second)
			e.notOurs.notify()
		}
	}
}

// releaseLease lets a standby take over at once. client-go's ReleaseOnCancel would release the Lease while writes are
// still in flight.
func (e *election) releaseLease(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := e.readLease(ctx)
		if err != nil || lease.Holder(live) != e.Identity() {
			return err
		}
		live.Spec.HolderIdentity, live.Spec.LeaseDurationSeconds = new(""), new(int32(1))
		_, err = e.leases.Update(ctx, live, metav1.UpdateOptions{})
		return err
	})
	if err != nil && e.wasEverHeld() && !apierrors.IsNotFound(err) {
		e.log.Warn("cannot release the Lease, so the next leader must wait for it to expire", "error", err)
	}
}
