package etcd_test

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
)

// refusesWrites waits for a member that answers, and checks that it acknowledges no write.
func (r *release) refusesWrites(pod string) {
	r.Helper()
	r.awaitPod(pod, "ready", testkubelet.Ready)
	r.ask(pod, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.Put(ctx, "key", "value")
		if err == nil {
			r.Errorf("%s has acknowledged a write before the bootstrap finished", pod)
		} else if !errors.Is(err, rpctypes.ErrNoSpace) {
			return err
		}
		return nil
	})
}

// The apply is killed as soon as the StatefulSet exists, long before its pods run.
func killedDuringBootstrap(members int) func(*release) {
	return func(r *release) {
		var lifts []func()
		for i := range members {
			lifts = append(lifts, r.stall(fmt.Sprint("etcd-", i)))
		}
		cmd := r.command(chart("apply", members)...)
		check(r.T, cmd.Start())
		testcluster.Eventually(r.T, func() error {
			_, err := r.Client.Typed.AppsV1().StatefulSets(r.namespace).Get(r.Context(), "etcd", metav1.GetOptions{})
			return err
		})
		_, _ = cmd.Process.Kill(), cmd.Wait()
		for _, lift := range lifts {
			lift()
		}
		r.refusesWrites("etcd-0")

		r.apply(members)
		r.hasEvents("ReadOnlyPodRestarted", members)
		r.write().finish(members)
		r.wipe("etcd-0")
		r.says(r.run(0, "status", "etcd"), "1 unhealthy")
	}
}
