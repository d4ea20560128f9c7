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

// prune deletes obsolete objects in the reverse order of creation. It continues after a failed delete, and the object stays
// in the inventory for the next run. It stops if a custom resource cannot be deleted, because the resource's finalizer may
// need the controller that a later stage would delete.
func (e executor) prune(ctx context.Context, obsolete []operation) (stepResult, error) {
	var result stepResult
	for _, op := range filter(obsolete, func(op operation) bool { return op.Action == Keep }) {
		e.applier.report(Event{Object: op.ID, Message: "kept: " + op.Note, Warning: true, Needs: op.Needs})
		result.changes = append(result.changes, op.Change)
	}
	var failures error
	for current := stagePrune - 1; current >= stagePrerequisites; current-- {
		prunes := filter(obsolete, func(op operation) bool { return op.Action == Prune && stageOf(op.ID, nil) == current })
		stageResult, err := e.deleteAll(ctx, prunes, func(op operation) bool {
			return e.execution.Wait && current == stageCustom && len(op.liveMeta.Finalizers) > 0
		})
		result.changes = append(result.changes, stageResult.changes...)
		result.deleted = append(result.deleted, stageResult.deleted...)
		failures = errors.Join(failures, err)
		if err != nil && current == stageCustom {
			break
		}
	}
	return result, failures
}

// deletePredecessors deletes obsolete objects that block their successors, and waits until they are gone.
func (e executor) deletePredecessors(ctx context.Context, predecessors []operation) (stepResult, error) {
	return e.deleteAll(ctx, predecessors, func(operation) bool { return true })
}

// deleteAll deletes the objects concurrently. It waits for an object to disappear if mustWait returns true for it.
func (e executor) deleteAll(ctx context.Context, operations []operation, mustWait func(operation) bool) (stepResult, error) {
	changes, err := collectSuccesses(ctx, operations, func(op operation) (Change, error) {
		deleted, err := e.applier.deleteUnlessReplaced(ctx, op, metav1.DeletePropagationBackground)
		switch {
		case err != nil:
		case !deleted:
			e.applier.report(Event{Object: op.ID, Message: "left alone, as someone has put another of that name in its place"})
			return Change{ID: op.ID}, nil
		case mustWait(op):
			err = e.applier.awaitDeletion(ctx, op)
		case len(op.liveMeta.Finalizers) > 0:
			op.Note = "it stays until its finalizers are done: " + strings.Join(op.liveMeta.Finalizers, ", ")
		}
		if err != nil {
			return op.Change, op.wrapError(fmt.Errorf("deleting: %w", err))
		}
		e.recent.record(op)
		e.applier.report(Event{Object: op.ID, Message: op.progressMessage()})
		return op.Change, nil
	})
	result := stepResult{changes: filter(changes, Change.hasAction)}
	for _, change := range changes {
		result.deleted = append(result.deleted, change.ID)
	}
	return result, err
}

// deleteObject deletes the object that the plan saw. It does nothing if that has since been replaced by another of the
// same name.
func (a *Applier) deleteObject(ctx context.Context, op operation, propagation metav1.DeletionPropagation) error {
	_, err := a.deleteUnlessReplaced(ctx, op, propagation)
	return err
}

// deleteUnlessReplaced returns false if the live object has another UID than the planned one. A missing object counts
// as deleted, because an earlier attempt whose response was lost may have deleted it.
func (a *Applier) deleteUnlessReplaced(ctx context.Context, op operation, propagation metav1.DeletionPropagation) (bool, error) {
	err := a.metadataClient(op.resource, op.Namespace).Delete(ctx, op.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &op.liveMeta.UID},
		PropagationPolicy: &propagation,
	})
	if apierr.Classify(err) == apierr.Other && apierrors.IsConflict(err) { // A webhook may deny with any code.
		return false, nil
	}
	return true, cluster.IgnoreNotFound(err)
}

func (a *Applier) awaitDeletion(ctx context.Context, op operation) error {
	return a.awaitObject(ctx, op, "waiting for its deletion to finish", "", func(live *manifest.Object) bool {
		return live == nil || live.GetUID() != op.liveMeta.UID
	})
}
