// Package parallel spreads work over the processors.
package parallel

import (
	"context"
	"runtime"

	"k8s.io/client-go/util/workqueue"
)

// Each calls do for every item, on all processors, and returns the error of the first that failed.
func Each[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(items), func(i int) {
		errs[i] = do(items[i])
	})
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
