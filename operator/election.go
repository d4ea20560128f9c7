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

type timing struct{ lease, renewDeadline, retry time.Duration }

// timingFor gives OpenShift's timings. They outlast an apiserver that is away for 78 s, or on a single
// node, where no other takes over, for 180 s.
func timingFor(facts *topology.Facts) timing {
	if facts.ControlPlane.Mode == topology.SingleReplica {
		return timing{270 * time.Second, 240 * time.Second, 60 * time.Second}
	}
	return timing{137 * time.Second, 107 * time.Second, 26 * time.Second}
}

// election is client-go's, with a watch on the Lease. client-go alone polls, and would take a minute or
// two to see that a Lease is free or that it has been taken away.
type election struct {
	*fence

	client *cluster.Client
	leases coordination.LeaseInterface
	name   string
	log    *slog.Logger
	// vacated fires when the Lease has no holder, and foreign whenever it is not ours.
	vacated, foreign signal
	leading          atomic.Bool
	// requests has the Lease's latest request for a reconcile.
	requests mailbox[string]
}

func newElection(ctx context.Context, options *Options, timing timing) (*election, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	e := &election{
		client: options.Cluster, leases: options.Cluster.Typed.CoordinationV1().Leases(options.Namespace),
		name: options.Name, log: options.Log, vacated: newSignal(), foreign: newSignal(), requests: newMailbox[string](),
		fence: &fence{timing: timing, Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: options.Namespace, Name: options.Name},
			Client:     options.Cluster.Typed.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.String(10)},
		}},
	}
	e.read = func(ctx context.Context) (*coordinationv1.Lease, error) {
		return e.leases.Get(ctx, e.name, metav1.GetOptions{})
	}
	// client-go would try for ever, and the process would pass for a standby.
	_, err = e.read(ctx)
	if apierrors.IsNotFound(err) {
		live := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.name}}
		_, err = e.leases.Create(ctx, live, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	if err != nil && !transient(err) && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil {
		return nil, fmt.Errorf("the operator's Lease %s, which -n and --name choose: %w", e.Describe(), err)
	}
	return e, nil
}

// lead waits for the Lease, unless ctx ends first. It then calls work, with a client that writes only
// while the Lease is held and a context that ends if it is lost, and releases the Lease after it.
func (e *election) lead(ctx context.Context, work func(tenure context.Context, fenced *cluster.Client) error) error {
	fenced, err := e.guard(e.client)
	if err != nil {
		return err
	}
	// The Lease is renewed until the work has stopped, which is some time after ctx has ended.
	tenure, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer func() {
		end(nil)
		background.Wait()
		e.leading.Store(false)
		e.release(tenure)
	}()
	background.Go(func() { follow(tenure, "the Lease", e.leases, named(e.name), e.see) })

	e.log.Info("waiting for the Lease", "lease", e.Describe(), "identity", e.Identity())
	won := newSignal()
	background.Go(func() { end(e.campaign(tenure, won)) })
	select {
	case <-ctx.Done():
		return nil
	case <-tenure.Done():
		return context.Cause(tenure)
	case <-won:
	}
	e.leading.Store(true)
	e.log.Info("leading", "lease", e.Describe())
	background.Go(func() { end(e.defend(tenure)) })
	err = work(tenure, fenced)
	return errors.Join(context.Cause(tenure), err)
}

func (e *election) see(leases map[string]*coordinationv1.Lease, _ bool) {
	live := leases[e.name]
	if lease.Holder(live) != e.Identity() {
		e.foreign.notify()
	}
	if live != nil && live.Annotations[requestAnnotation] != "" {
		e.requests.put(live.Annotations[requestAnnotation])
	}
	// A Lease that was deleted is not vacant: its holder may not know yet.
	if live != nil && lease.Holder(live) == "" {
		e.vacated.notify()
	}
}

// campaign runs client-go's elector until the Lease is lost. It starts it anew, which makes it try at
// once, whenever the Lease falls vacant.
func (e *election) campaign(ctx context.Context, won signal) error {
	for ctx.Err() == nil && !e.everHeld() {
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: e.fence, LeaseDuration: e.timing.lease, RenewDeadline: e.timing.renewDeadline, RetryPeriod: e.timing.retry,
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
				parallel.Sleep(attempt, 100*time.Millisecond) // for an attempt that is under way
				e.unlessHeld(abandon)
			}
		}()
		elector.Run(attempt)
		abandon()
	}
	return errLeaseLost
}

// defend returns once the Lease is no longer ours. The watch may be behind, so it reads to be sure.
func (e *election) defend(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-e.foreign:
		}
		live, err := e.read(ctx)
		if apierrors.IsNotFound(err) || err == nil && lease.Holder(live) != e.Identity() {
			return errLeaseLost
		} else if err != nil {
			parallel.Sleep(ctx, time.Second)
			e.foreign.notify()
		}
	}
}

// release lets a standby take over at once. client-go's own release comes before the work has stopped.
func (e *election) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := e.read(ctx)
		if err != nil || lease.Holder(live) != e.Identity() {
			return err
		}
		live.Spec.HolderIdentity, live.Spec.LeaseDurationSeconds = new(""), new(int32(1))
		_, err = e.leases.Update(ctx, live, metav1.UpdateOptions{})
		return err
	})
	if err != nil && e.everHeld() && !apierrors.IsNotFound(err) {
		e.log.Warn("cannot release the Lease, so the next leader must wait for it to expire", "error", err)
	}
}
