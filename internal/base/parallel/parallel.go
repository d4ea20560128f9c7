// Package parallel runs work in goroutines, and turns their panics into errors.
//
// [Each], [Map] and [MapAll] spread CPU-bound work over all processors. [Group] is for work that mostly waits, such as
// requests. [Once] shares one result for each key between goroutines.
package parallel

import (
	"cmp"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
)

// Each calls do for every item, on all processors. It returns the error of the earliest item that failed.
func Each[T any](items []T, do func(T) error) error {
	_, err := Map(items, func(item T) (struct{}, error) { return struct{}{}, do(item) })
	return err
}

// Map is like [Each], and also returns the result for every item.
func Map[T, R any](items []T, do func(T) (R, error)) ([]R, error) {
	return MapLimit(runtime.GOMAXPROCS(0), items, do)
}

// MapLimit is like [Map] with up to limit calls at a time, for work that waits on the network rather than a processor.
func MapLimit[T, R any](limit int, items []T, do func(T) (R, error)) ([]R, error) {
	results, errs := run(limit, items, do)
	return results, cmp.Or(errs...)
}

// MapAll is like [Map], but returns the errors of all items, joined.
func MapAll[T, R any](items []T, do func(T) (R, error)) ([]R, error) {
	results, errs := run(runtime.GOMAXPROCS(0), items, do)
	return results, errors.Join(errs...)
}

func run[T, R any](limit int, items []T, do func(T) (R, error)) ([]R, []error) {
	results, errs := make([]R, len(items)), make([]error, len(items))
	var taken atomic.Int64
	next := func() int { return int(taken.Add(1)) - 1 }
	var workers sync.WaitGroup
	for range min(limit, len(items)) {
		workers.Go(func() {
			for i := next(); i < len(items); i = next() {
				errs[i] = Catch(func() (err error) {
					results[i], err = do(items[i])
					return err
				})
			}
		})
	}
	workers.Wait()
	return results, errs
}
