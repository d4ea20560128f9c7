package apply

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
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
	deleted, err := collect(ctx, doomed, func(op operation) (Change, error) {
		err := e.applier.delete(ctx, op, metav1.DeletePropagationBackground)
		if err == nil && awaited(op) {
			err = e.applier.awaitDeletion(ctx, op)
		}
		if err != nil {
			return op.Change, op.failure(fmt.Errorf("deleting: %w", err))
		}
		e.recent.note(op)
		e.applier.report(Event{Object: op.ID, Message: op.done()})
		return op.Change, nil
	})
	result := stepResult{changes: deleted}
	for _, change := range deleted {
		result.gone = append(result.gone, change.ID)
	}
	return result, err
}

// delete removes the very object that was planned for, and no namesake made since.
func (a *Applier) delete(ctx context.Context, op operation, propagation metav1.DeletionPropagation) error {
	err := a.metadata(op.resource, op.Namespace).Delete(ctx, op.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &op.meta.UID},
		PropagationPolicy: &propagation,
	})
	if apierrors.IsConflict(err) {
		return nil
	}
	return cluster.IgnoreNotFound(err)
}

func (a *Applier) awaitDeletion(ctx context.Context, op operation) error {
	return a.await(ctx, op, "waiting for its deletion to finish", "", func(live *manifest.Object) bool {
		return live == nil || live.GetUID() != op.meta.UID
	})
}
