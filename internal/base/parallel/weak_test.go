package parallel

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

func TestWeakSharesAResultWhileItIsInUse(t *testing.T) {
	var (
		shared Weak[string, int]
		calls  atomic.Int32
	)
	results, err := Map(make([]int, 20), func(int) (*int, error) {
		runtime.GC()
		return shared.Do("key", func() (int, error) { return int(calls.Add(1)), nil })
	})
	if err != nil || calls.Load() != 1 || *results[19] != 1 {
		t.Errorf("computed it %d times: %v", calls.Load(), err)
	}
}

func TestWeakForgetsAResultThatIsNotInUse(t *testing.T) {
	var shared Weak[string, string]
	failure := errors.New("it failed")
	if _, err := shared.Do("key", func() (string, error) { return "", failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	size := func() int {
		shared.mutex.Lock()
		defer shared.mutex.Unlock()
		return len(shared.entries)
	}
	for deadline := time.Now().Add(time.Minute); size() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the key was never forgotten")
		}
		runtime.GC()
	}
	if got, err := shared.Do("key", func() (string, error) { return "new", nil }); err != nil || *got != "new" {
		t.Errorf("got %v, %v", got, err)
	}
}
