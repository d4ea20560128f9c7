package release

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestDependenciesGoByNamespace(t *testing.T) {
	specs := []Spec{
		{Name: "web", Namespace: "a", Needs: []string{"db", "cache"}},
		{Name: "db", Namespace: "b"},
		{Name: "cache", Namespace: "b", Needs: []string{"a/db"}},
		{Name: "db", Namespace: "a"},
	}
	names := func(specs []Spec) (all []string) {
		for _, spec := range specs {
			all = append(all, spec.qualifiedName())
		}
		return all
	}
	got := [][]string{names(Ordered(specs)), names(WithNeeds(specs[:1], specs))}
	if diff := cmp.Diff([][]string{{"a/db", "b/cache", "a/web", "b/db"}, {"a/web", "b/cache", "a/db"}}, got); diff != "" {
		t.Error(diff)
	}
	if specs[1].IsNeeded(specs) || !specs[3].IsNeeded(specs) {
		t.Error("only a/db is needed, and not its namesake")
	}
}

func TestInOrderRunsEachAsSoonAsItCan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		specs := []Spec{
			{Name: "web", Needs: []string{"db", "cache"}},
			{Name: "cache", Needs: []string{"db", "not-selected"}},
			{Name: "db"},
			{Name: "broken"},
			{Name: "dependent", Needs: []string{"broken"}},
		}
		var (
			lock    sync.Mutex
			start   = time.Now()
			started = map[string]time.Duration{}
		)
		err := InOrder(t.Context(), specs, func(_ context.Context, spec Spec) error {
			lock.Lock()
			started[spec.Name] = time.Since(start)
			lock.Unlock()
			time.Sleep(time.Second)
			if spec.Name == "broken" {
				return errors.New("no chart")
			}
			return nil
		})
		if diff := cmp.Diff(map[string]time.Duration{"db": 0, "broken": 0, "cache": time.Second, "web": 2 * time.Second}, started); diff != "" {
			t.Error(diff)
		}
		if want := "release broken: no chart\nrelease dependent: skipped, because it needs broken"; err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	})
}

func TestInOrderIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		specs := make([]Spec, 3*maxConcurrentReleases)
		for i := range specs {
			specs[i].Name = fmt.Sprint("r", i)
		}
		start := time.Now()
		err := InOrder(t.Context(), specs, func(context.Context, Spec) error { time.Sleep(time.Second); return nil })
		if took := time.Since(start); err != nil || took != 3*time.Second {
			t.Errorf("took %s of simulated time, want three rounds; %v", took, err)
		}
	})
}
