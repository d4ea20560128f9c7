package operator

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/topology"
)

func TestEachWriterExpectsItsOwnWrite(t *testing.T) {
	c, ctx := testcluster.Start(t, testcluster.Options{}), t.Context()
	c.InstallOpenShift(t)
	var writes atomic.Int32
	twice := c.Proxy(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && writes.Add(1)%2 == 1 {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	}).Client
	options := &Options{Cluster: twice, Namespace: c.Namespace(t), Name: "test", Log: slog.Default()}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	elect := func() (*election, resourcelock.LeaderElectionRecord) {
		e, err := newElection(ctx, options, timingFor(&topology.Facts{}))
		check(err)
		return e, resourcelock.LeaderElectionRecord{HolderIdentity: e.Identity(), LeaseDurationSeconds: 1, RenewTime: metav1.Now()}
	}
	first, record := elect()
	check(first.Create(ctx, record))
	_, _, err := first.Get(ctx)
	check(err)
	record.RenewTime.Time = record.RenewTime.Add(time.Second)
	check(first.Update(ctx, record))
	second, rival := elect()
	if err := second.Create(ctx, rival); err == nil || second.wasEverHeld() || !first.wasEverHeld() {
		t.Errorf("a rival got %v; it has held the Lease: %t, and the first: %t", err, second.wasEverHeld(), first.wasEverHeld())
	}

	eventRecorder{twice, options.Namespace, options.Name, options.Log}.normal(ctx, "Once", "once")
	events, err := c.Client.Typed.CoreV1().Events(options.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil || len(events.Items) != 1 {
		t.Errorf("%d Events, %v", len(events.Items), err)
	}

	api, err := twice.Discover(ctx)
	check(err)
	wanted := &clusterOperator{Name: "test"}
	wanted.Status.Versions = []version{{Name: "operator", Version: "1"}}
	check(newClusterOperatorWriter(twice).write(ctx, ctx, api, wanted))
	check(newStateStore(twice, options.Namespace, options.Name).write(ctx, &state{Format: stateFormat}))
}
