package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/manifest"
)

// prune deletes in the reverse of the order of creation. It goes on past a failure, which stays in the
// inventory for next time, but not past a custom resource, whose finalizer may need what comes after.
func (e executor) prune(ctx context.Context, leaving []operation) (stepResult, error) {
	var result stepResult
	for _, op := range filter(leaving, func(op operation) bool { return op.Action == Keep }) {
		e.applier.report(Event{Object: op.ID, Message: "kept: " + op.Note, Warning: true, Needs: op.Needs})
		result.changes = append(result.changes, op.Change)
	}
	var failures error
	for current := stagePrune - 1; current >= stageFoundations; current-- {
		doomed := filter(leaving, func(op operation) bool { return op.Action == Prune && stageOf(op.ID, nil) == current })
		deleted, err := e.deleteAll(ctx, doomed, func(op operation) bool {
			return e.execution.Wait && current == stageCustom && len(op.meta.Finalizers) > 0
		})
		result.changes, result.gone = append(result.changes, deleted.changes...), append(result.gone, deleted.gone...)
		failures = errors.Join(failures, err)
		if err != nil && current == stageCustom {
			break
		}
	}
	return result, failures
}

// remove deletes objects that stand in their successors' way.
func (e executor) remove(ctx context.Context, predecessors []operation) (stepResult, error) {
	return e.deleteAll(ctx, predecessors, func(operation) bool { return true })
}

func (e executor) deleteAll(ctx context.Context, doomed []operation, awaited func(operation) bool) (stepResult, error) {
	attempts, err := collect(ctx, doomed, func(op operation) (Change, error) {
		deleted, err := e.applier.deleteUnlessReplaced(ctx, op, metav1.DeletePropagationBackground)
		switch {
		case err != nil:
		case !deleted:
			e.applier.report(Event{Object: op.ID, Message: "left alone, as someone has put another of that name in its place"})
			return Change{ID: op.ID}, nil
		case awaited(op):
			err = e.applier.awaitDeletion(ctx, op)
		case len(op.meta.Finalizers) > 0:
			op.Note = "it stays until its finalizers are done: " + strings.Join(op.meta.Finalizers, ", ")
		}
		if err != nil {
			return op.Change, op.failure(fmt.Errorf("deleting: %w", err))
		}
		e.recent.note(op)
		e.applier.report(Event{Object: op.ID, Message: op.done()})
		return op.Change, nil
	})
	result := stepResult{changes: filter(attempts, func(change Change) bool { return change.Action != "" })}
	for _, change := range attempts {
		result.gone = append(result.gone, change.ID)
	}
	return result, err
}

// delete removes the very object that was planned for, and no namesake made since.
func (a *Applier) delete(ctx context.Context, op operation, propagation metav1.DeletionPropagation) error {
	_, err := a.deleteUnlessReplaced(ctx, op, propagation)
	return err
}

// deleteUnlessReplaced reports false for a namesake. An object that is missing counts as deleted, since an attempt whose
// answer was lost may have done that.
func (a *Applier) deleteUnlessReplaced(ctx context.Context, op operation, propagation metav1.DeletionPropagation) (bool, error) {
	err := a.metadata(op.resource, op.Namespace).Delete(ctx, op.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &op.meta.UID},
		PropagationPolicy: &propagation,
	})
	if apierr.Classify(err) == apierr.Other && apierrors.IsConflict(err) { // A webhook may deny with any code.
		return false, nil
	}
	return true, cluster.IgnoreNotFound(err)
}

func (a *Applier) awaitDeletion(ctx context.Context, op operation) error {
	return a.await(ctx, op, "waiting for its deletion to finish", "", func(live *manifest.Object) bool {
		return live == nil || live.GetUID() != op.meta.UID
	})
}
