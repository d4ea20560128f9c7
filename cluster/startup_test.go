package cluster_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

func TestAnApiserverThatIsStartingHidesNoAPI(t *testing.T) {
	const count = 200
	c := testcluster.Start(t, testcluster.Options{})
	group := func(i int) string { return fmt.Sprintf("g%d.example.com", i) }
	for i := range count {
		c.Define(t, group(i), "Crate")
	}
	// An API that is listed as unavailable is not taken for absent.
	absent := func(api *cluster.API) (missing int) {
		for i := range count {
			if _, served := api.Resource(schema.GroupVersionKind{Group: group(i), Kind: "Crate"}); !served && !api.Unavailable(group(i)) {
				missing++
			}
		}
		return missing
	}
	complete := func() error {
		api, err := c.Client.Discover(t.Context())
		if err == nil && absent(api) > 0 {
			return fmt.Errorf("%d APIs are absent", absent(api))
		}
		return err
	}
	testcluster.Eventually(t, complete)

	ctx, stop := context.WithCancel(t.Context())
	var asking sync.WaitGroup
	asking.Go(func() {
		for ctx.Err() == nil {
			if api, err := c.Client.Discover(ctx); err == nil && absent(api) > 0 {
				t.Errorf("%d APIs seem to be gone", absent(api))
				return
			}
		}
	})
	for range 2 {
		c.Restart(t, "")
		testcluster.Eventually(t, complete)
	}
	stop()
	asking.Wait()
}
