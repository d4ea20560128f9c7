package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/base/text"
)

// maxConcurrentReleases bounds memory and the load on the apiserver, as each release has many requests in flight.
const maxConcurrentReleases = 8

// InOrder calls do for each release once those that it needs have succeeded, and for independent ones
// in parallel. A failure stops only the releases that need the failed one. A need that is not among
// specs counts as met, so that part of a file can be run.
func InOrder(ctx context.Context, specs []Spec, do func(context.Context, Spec) error) error {
	return runAfterPredecessors(ctx, specs, func(i int) []int { return specs[i].dependencyIndexes(specs) }, "skipped, because it needs %s", do)
}

// InReverseOrder is [InOrder] for deleting: a release comes once those that need it have succeeded.
func InReverseOrder(ctx context.Context, specs []Spec, do func(context.Context, Spec) error) error {
	neededBy := func(i int) (dependents []int) {
		for j, other := range specs {
			if slices.Contains(other.dependencyIndexes(specs), i) {
				dependents = append(dependents, j)
			}
		}
		return dependents
	}
	return runAfterPredecessors(ctx, specs, neededBy, "skipped, because %s needs it", do)
}

// runAfterPredecessors calls do for each release once its predecessors have succeeded.
func runAfterPredecessors(ctx context.Context, specs []Spec, predecessors func(int) []int, skipped string, do func(context.Context, Spec) error) error {
	if err := refuseCycles(specs); err != nil {
		return err
	}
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
		for _, earlier := range predecessors(i) {
			<-done[earlier]
			if errs[earlier] != nil {
				return fmt.Errorf(skipped, specs[earlier].Name)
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

// Needed returns those of specs that s needs.
func (s Spec) Needed(specs []Spec) []Spec {
	var needed []Spec
	for _, i := range s.dependencyIndexes(specs) {
		needed = append(needed, specs[i])
	}
	return needed
}

func (s Spec) dependencyIndexes(specs []Spec) []int {
	var needed []int
	for _, need := range s.Needs {
		// A plain name means the release in the same namespace, where there is one.
		found := findByName(specs, s.Namespace+"/"+need)
		if len(found) == 0 {
			found = findByName(specs, need)
		}
		needed = append(needed, found...)
	}
	return needed
}

func (s Spec) matchesName(name string) bool {
	namespace, own, qualified := strings.Cut(name, "/")
	return name == s.Name || qualified && namespace == s.Namespace && own == s.Name
}

// findByName returns the positions of the releases called NAME or NAMESPACE/NAME.
func findByName(specs []Spec, name string) []int {
	var found []int
	for i, spec := range specs {
		if spec.matchesName(name) {
			found = append(found, i)
		}
	}
	return found
}

// findUnique returns the position of the only release called NAME or NAMESPACE/NAME.
func findUnique(specs []Spec, name string) (int, error) {
	switch found := findByName(specs, name); len(found) {
	case 1:
		return found[0], nil
	case 0:
		names := make([]string, len(specs))
		for i, spec := range specs {
			names[i] = spec.Name
		}
		return 0, fmt.Errorf("there is no release %q; %s", name, text.Suggest(name, slices.Compact(slices.Sorted(slices.Values(names)))))
	default:
		return 0, fmt.Errorf("several namespaces have a release %s; write one as %s/%[1]s", name, specs[found[0]].Namespace)
	}
}

func refuseCycles(specs []Spec) error {
	clean := make([]bool, len(specs))
	var visit func(path []int, next int) error
	visit = func(path []int, next int) error {
		if start := slices.Index(path, next); start >= 0 {
			var names []string
			for _, i := range slices.Concat(path[start:], []int{next}) {
				names = append(names, specs[i].Name)
			}
			return fmt.Errorf("releases need each other: %s; remove one of these needs", strings.Join(names, " needs "))
		}
		if clean[next] {
			return nil
		}
		for _, need := range specs[next].dependencyIndexes(specs) {
			if err := visit(append(path, next), need); err != nil {
				return err
			}
		}
		clean[next] = true
		return nil
	}
	for i := range specs {
		if err := visit(nil, i); err != nil {
			return err
		}
	}
	return nil
}
