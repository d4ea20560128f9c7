// Package parallel runs work in goroutines, and lets no panic out of one.
package parallel

import (
	"cmp"
	"context"
	"runtime"

	"k8s.io/client-go/util/workqueue"
)

// Each calls do for every item, on all processors, and returns the error of the first that failed.
func Each[T any](items []T, do func(T) error) error {
	_, err := Map(items, func(item T) (struct{}, error) { return struct{}{}, do(item) })
	return err
}

// Map is [Each] with a result for every item.
func Map[T, R any](items []T, do func(T) (R, error)) ([]R, error) {
	results, errs := make([]R, len(items)), make([]error, len(items))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(items), func(i int) {
		errs[i] = Catch(func() (err error) {
			results[i], err = do(items[i])
			return err
		})
	})
	return results, cmp.Or(errs...)
}
