package release

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/topoform/topoform/internal/base/parallel"
)

// maxConcurrentReleases bounds memory and the load on the apiserver, since each release has many requests in flight.
const maxConcurrentReleases = 8

// InOrder calls do for each release once its dependencies have succeeded, and for independent releases in parallel.
// A failure stops only the releases that depend on the failed one. A dependency that is not among specs counts as
// met, so that a part of a file can be run.
func InOrder(ctx context.Context, specs []Spec, do func(context.Context, Spec) error) error {
	graph := newDependencyGraph(specs)
	if err := graph.checkCycles(); err != nil {
		return err
	}
	return runAfterPredecessors(ctx, specs, graph.dependencies, "skipped, because it needs %s", do)
}

// InReverseOrder is [InOrder] for deleting: it calls do for a release once those that depend on it have succeeded.
func InReverseOrder(ctx context.Context, specs []Spec, do func(context.Context, Spec) error) error {
	graph := newDependencyGraph(specs)
	if err := graph.checkCycles(); err != nil {
		return err
	}
	return runAfterPredecessors(ctx, specs, graph.dependents(), "skipped, because %s needs it", do)
}

// runAfterPredecessors calls do for specs[i] once it has succeeded for all of predecessors[i]. If a predecessor has
// failed, the release's error is skippedFormat with the predecessor's name.
func runAfterPredecessors(ctx context.Context, specs []Spec, predecessors [][]int, skippedFormat string, do func(context.Context, Spec) error) error {
	if len(specs) == 1 {
		return do(ctx, specs[0])
	}

	errs := make([]error, len(specs))
	done := make([]chan struct{}, len(specs))
	for i := range done {
		done[i] = make(chan struct{})
	}
	slots := make(chan struct{}, maxConcurrentReleases)
	run := func(i int) error {
		for _, predecessor := range predecessors[i] {
			<-done[predecessor]
			if errs[predecessor] != nil {
				return fmt.Errorf(skippedFormat, specs[predecessor].Name)
			}
		}
		slots <- struct{}{}
		defer func() { <-slots }()
		if err := ctx.Err(); err != nil {
			return err
		}
		return do(ctx, specs[i])
	}
	var running sync.WaitGroup
	for i, spec := range specs {
		running.Go(func() {
			defer close(done[i])
			if err := parallel.Catch(func() error { return run(i) }); err != nil {
				errs[i] = fmt.Errorf("release %s: %w", spec.Name, err)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
