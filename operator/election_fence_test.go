package operator

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/topology"
)

// A process that was paused past its Lease must not write, before its elector has noticed either.
func TestWritesPassOnlyWhileTheLeaseIsFresh(t *testing.T) {
	c, ctx := testcluster.Shared(t), t.Context()
	options := &Options{Cluster: c.Client, Namespace: c.Namespace(t), Name: "test", Log: slog.Default()}
	e, err := newElection(ctx, options, timingFor(&topology.Facts{}))
	if err != nil {
		t.Fatal(err)
	}
	fenced, err := e.fenceClient(c.Client)
	if err != nil {
		t.Fatal(err)
	}
	notes := fenced.Typed.CoreV1().ConfigMaps(options.Namespace)
	record := resourcelock.LeaderElectionRecord{HolderIdentity: e.Identity(), LeaseDurationSeconds: 1}
	for _, step := range []struct {
		name string
		do   func() error
		want error
	}{
		{"standby", func() error { return nil }, errFenced},
		{"acquired", func() error { return e.Create(ctx, record) }, nil},
		{"paused", func() error { e.renewed.Store(new(time.Now().Add(-e.timing.renewDeadline))); return nil }, errFenced},
		{"renewed", func() error { return e.Update(ctx, record) }, nil},
	} {
		if err := step.do(); err != nil {
			t.Fatal(err)
		}
		_, wrote := notes.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: step.name}}, metav1.CreateOptions{})
		if _, read := notes.List(ctx, metav1.ListOptions{}); read != nil || !errors.Is(wrote, step.want) {
			t.Errorf("%s: a read gives %v, and a write %v, want %v", step.name, read, wrote, step.want)
		}
	}
}
