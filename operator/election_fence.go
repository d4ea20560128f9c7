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

// fencedLock is the elector's lock. It remembers when the Lease was last renewed, so that writes can be blocked once
// the renewal is too old. The elector itself would report the loss too late if the process was paused or a renewal
// hangs.
type fencedLock struct {
	resourcelock.Interface

	// readLease gets the Lease. The lock's own Get would change the resourceVersion that its next update is based on.
	readLease func(context.Context) (*coordinationv1.Lease, error)
	timing    leaseTiming
	writing   sync.Mutex
	renewed   atomic.Pointer[time.Time]
}

func (f *fencedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(ctx, record, f.Interface.Create)
}

func (f *fencedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(ctx, record, f.Interface.Update)
}

// renew writes the Lease. It records the time before the request, because other replicas may start their countdown as
// soon as the request arrives.
func (f *fencedLock) renew(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	start := time.Now()
	if err := write(ctx, record); err != nil && !f.wasAlreadyWritten(ctx, record, err) {
		return err
	}
	f.renewed.Store(&start)
	return nil
}

// wasAlreadyWritten reports whether a write conflicted only with its own earlier attempt, whose response was lost.
// Without this check the process would hold the Lease for a minute or two without knowing it.
func (f *fencedLock) wasAlreadyWritten(ctx context.Context, record resourcelock.LeaderElectionRecord, rejection error) bool {
	if !apierrors.IsConflict(rejection) && !apierrors.IsAlreadyExists(rejection) {
		return false
	}
	live, err := f.readLease(ctx)
	return err == nil && lease.Holder(live) == record.HolderIdentity &&
		live.Spec.RenewTime.Equal(new(metav1.NewMicroTime(record.RenewTime.Truncate(time.Microsecond))))
}

func (f *fencedLock) wasEverHeld() bool { return f.renewed.Load() != nil }

// callIfNeverHeld waits for any write of the Lease in flight, and then calls do unless the Lease has been acquired.
func (f *fencedLock) callIfNeverHeld(do func()) {
	f.writing.Lock()
	defer f.writing.Unlock()
	if !f.wasEverHeld() {
		do()
	}
}

func (f *fencedLock) renewedWithin(duration time.Duration) bool {
	renewed := f.renewed.Load()
	return renewed != nil && time.Since(*renewed) < duration
}

// fenceClient returns a copy of client whose writes fail unless the Lease was renewed recently.
func (f *fencedLock) fenceClient(client *cluster.Client) (*cluster.Client, error) {
	config := rest.CopyConfig(client.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fencedTransport{f, next} })
	return cluster.New(config)
}

type fencedTransport struct {
	fence *fencedLock
	next  http.RoundTripper
}

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || t.fence.renewedWithin(t.fence.timing.renewDeadline) {
		return t.next.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	return nil, errFenced
}

// WrappedRoundTripper lets client-go reach the transport beneath.
func (t fencedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
