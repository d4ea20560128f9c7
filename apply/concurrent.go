package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
)

// concurrency limits the requests in flight. It is high enough to hide latency, and low enough to stay within what the
// apiserver's default priority and fairness settings queue for one user.
const concurrency = 48

// runConcurrently calls do for every item, and returns each item's result and error at the item's index. A failure does
// not stop the other items, so the user sees all failures at once. Once the context ends, no more items are started, and
// the slices end at the first item that was skipped.
func runConcurrently[T, R any](ctx context.Context, items []T, do func(T) (R, error)) ([]R, []error) {
	results, errs := make([]R, len(items)), make([]error, len(items))
	group := parallel.NewGroup(concurrency)
	count := len(items)
	for i, item := range items {
		if ctx.Err() != nil {
			errs[i] = context.Cause(ctx)
			count = i + 1
			break
		}
		group.Go(func() error {
			errs[i] = parallel.Catch(func() (err error) {
				results[i], err = do(item)
				return err
			})
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return results[:count], errs[:count]
}

// collectSuccesses is runConcurrently for callers that only use the results of the items that succeeded.
func collectSuccesses[T, R any](ctx context.Context, items []T, do func(T) (R, error)) ([]R, error) {
	results, errs := runConcurrently(ctx, items, do)
	succeeded := make([]R, 0, len(results))
	for i, result := range results {
		if errs[i] == nil {
			succeeded = append(succeeded, result)
		}
	}
	return succeeded, errors.Join(errs...)
}

// forEach is runConcurrently for work that has no result.
func forEach[T any](ctx context.Context, items []T, do func(T) error) error {
	_, errs := runConcurrently(ctx, items, func(item T) (struct{}, error) { return struct{}{}, do(item) })
	return errors.Join(errs...)
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// partition returns the items that match, and the others.
func partition[T any](items []T, matches func(T) bool) (matching, others []T) {
	return filter(items, matches), slices.DeleteFunc(slices.Clone(items), matches)
}
