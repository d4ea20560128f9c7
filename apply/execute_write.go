package apply

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/kube/kinds"
)

// isReadyToWrite reports whether the operation has an object or a Warning Event to write, and its dry run is not
// deferred.
func (op operation) isReadyToWrite() bool {
	return !op.isDeferred() && (op.writes() || op.request.withheldMessage != "")
}

func (e executor) writeAll(ctx context.Context, operations []operation) (stepResult, error) {
	done, err := collectSuccesses(ctx, operations, func(op operation) (operation, error) {
		if op.writes() {
			sent, written, err := e.write(ctx, op, time.Time{})
			if err != nil {
				return op, op.wrapError(err)
			}
			op.request = sent
			op.next = op.appliedEntry(sent, written, sent.object, e.applier.API.Version)
			e.applier.report(Event{Object: op.ID, Message: op.progressMessage()})
		}
		if op.request.withheldMessage != "" {
			e.applier.recordWithheldEvent(ctx, op.next, op.request.withheldMessage)
		}
		return op, nil
	})

	var result stepResult
	for _, op := range done {
		result.entries = append(result.entries, op.next)
		result.written = append(result.written, op.ID)
		if op.writes() {
			result.changes = append(result.changes, op.Change)
		}
	}
	return result, err
}

// write creates, updates or replaces one object. It returns the request as it was finally sent, and the metadata of the
// result. Before it replaces a running Job, it waits for the Job to finish or for the deadline, if that is not zero.
func (e executor) write(ctx context.Context, op operation, deadline time.Time) (request, *metav1.PartialObjectMetadata, error) {
	if op.Action != Update && op.liveMeta != nil {
		if err := e.removeOldObject(ctx, op, deadline); err != nil {
			return request{}, nil, err
		}
	}
	var sent request
	var body []byte
	err := e.retry(ctx, op, func(schemaMayBeStale bool) (err error) {
		op.request.schemaMayBeStale = schemaMayBeStale
		sent, body, err = e.applier.send(ctx, op.resource, op.request, false)
		return err
	})
	e.reportNewWarnings(sent.warnings, op)
	if err != nil {
		return sent, nil, err
	}
	e.recent.record(op)
	written := &metav1.PartialObjectMetadata{}
	return sent, written, json.Unmarshal(body, written)
}

// removeOldObject deletes the object that an operation replaces, and waits until it is gone. For a Create, the old
// object is already terminating.
func (e executor) removeOldObject(ctx context.Context, op operation, deadline time.Time) error {
	if op.Action == Replace {
		if err := e.deleteToReplace(ctx, op, deadline); err != nil {
			return err
		}
	}
	if err := e.applier.awaitDeletion(ctx, op); err != nil || op.migration == nil {
		return err
	}
	return e.applier.labelPods(ctx, op) // The old StatefulSet may have created another pod before it was deleted.
}

func (e executor) deleteToReplace(ctx context.Context, op operation, deadline time.Time) (err error) {
	propagation := metav1.DeletePropagationBackground
	switch {
	case op.GroupKind() == kindJob:
		err = e.applier.awaitRunningJob(ctx, op, deadline)
	case op.migration != nil:
		propagation = metav1.DeletePropagationOrphan
		// An earlier step has usually done this, but not if the dry run was still deferred then.
		err = e.applier.prepareMigration(ctx, op)
	}
	if err != nil {
		return err
	}
	return e.applier.deleteObject(ctx, op, propagation)
}

func (e executor) prepareMigrations(ctx context.Context, sets []operation) error {
	migrating := filter(sets, func(op operation) bool {
		mayStillBeRejected := op.isDeferred() && op.migration != nil
		return op.next.Replacing != nil && op.next.Replacing.Orphans && !mayStillBeRejected
	})
	return forEach(ctx, migrating, func(op operation) error { return op.wrapError(e.applier.prepareMigration(ctx, op)) })
}

func (op operation) progressMessage() string {
	done := map[Action]string{Create: "created", Update: "changed", Replace: "replaced", Prune: "deleted"}[op.Action]
	if op.Note == "" {
		return done
	}
	return done + " (" + op.Note + ")"
}

func (op operation) changesSchema() bool {
	return op.GroupKind() == kinds.CRD && op.Action == Update
}
