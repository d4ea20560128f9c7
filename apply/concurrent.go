package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
)

// concurrency bounds the requests in flight. It hides latency, and stays within what the apiserver's
// default fairness settings queue for one user.
const concurrency = 48

// collect runs do on every item concurrently, and returns the results of those that succeed, in order. One failure
// stops no other, so all are reported at once.
func collect[T, R any](ctx context.Context, items []T, do func(T) (R, error)) ([]R, error) {
	results, failures := make([]*R, len(items)), make([]error, len(items))
	group := parallel.NewGroup(concurrency)
	for i, item := range items {
		if ctx.Err() != nil {
			failures[i] = context.Cause(ctx)
			break
		}
		group.Go(func() error {
			failures[i] = parallel.Catch(func() error {
				result, err := do(item)
				if err == nil {
					results[i] = &result
				}
				return err
			})
			return nil
		})
	}
	_ = group.Wait()

	succeeded := make([]R, 0, len(items))
	for _, result := range results {
		if result != nil {
			succeeded = append(succeeded, *result)
		}
	}
	return succeeded, errors.Join(failures...)
}

// each is collect for work that has no result.
func each[T any](ctx context.Context, items []T, do func(T) error) error {
	_, err := collect(ctx, items, func(item T) (struct{}, error) { return struct{}{}, do(item) })
	return err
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
