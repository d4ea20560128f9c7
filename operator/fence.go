package operator

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/lease"
)

var errFenced = errors.New("not sent, because the Lease has not been renewed in time")

// fence is a lock that remembers when it was last renewed, and lets writes pass only for some time after
// that. The elector's own word comes too late for a process that was paused, or whose renewal hangs.
type fence struct {
	resourcelock.Interface

	// read gets the Lease. The lock's own Get would change the version that its next write is based on.
	read    func(context.Context) (*coordinationv1.Lease, error)
	timing  timing
	writing sync.Mutex
	renewed atomic.Pointer[time.Time]
}

func (f *fence) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(ctx, record, f.Interface.Create)
}

func (f *fence) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(ctx, record, f.Interface.Update)
}

// renew counts from before the request, since others may count from the moment that it arrives.
func (f *fence) renew(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	start := time.Now()
	if err := write(ctx, record); err != nil && !f.metItself(ctx, record, err) {
		return err
	}
	f.renewed.Store(&start)
	return nil
}

// metItself reports whether a write was refused only because an earlier attempt of it had arrived. The elector would
// otherwise hold the Lease for a minute or two without knowing.
func (f *fence) metItself(ctx context.Context, record resourcelock.LeaderElectionRecord, refusal error) bool {
	if !apierrors.IsConflict(refusal) && !apierrors.IsAlreadyExists(refusal) {
		return false
	}
	live, err := f.read(ctx)
	return err == nil && lease.Holder(live) == record.HolderIdentity &&
		live.Spec.RenewTime.Equal(new(metav1.NewMicroTime(record.RenewTime.Truncate(time.Microsecond))))
}

func (f *fence) everHeld() bool { return f.renewed.Load() != nil }

// unlessHeld calls do if the lock has never been taken, and not while it is being taken.
func (f *fence) unlessHeld(do func()) {
	f.writing.Lock()
	defer f.writing.Unlock()
	if !f.everHeld() {
		do()
	}
}

func (f *fence) renewedWithin(duration time.Duration) bool {
	renewed := f.renewed.Load()
	return renewed != nil && time.Since(*renewed) < duration
}

// guard returns a client whose writes must pass the fence.
func (f *fence) guard(client *cluster.Client) (*cluster.Client, error) {
	config := rest.CopyConfig(client.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return gate{f, next} })
	return cluster.New(config)
}

type gate struct {
	fence *fence
	next  http.RoundTripper
}

func (g gate) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || g.fence.renewedWithin(g.fence.timing.renewDeadline) {
		return g.next.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	return nil, errFenced
}

// WrappedRoundTripper lets client-go reach the transport beneath.
func (g gate) WrappedRoundTripper() http.RoundTripper { return g.next }
