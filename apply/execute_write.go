package apply

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/kube/kinds"
)

// isDue reports whether there is an object or an Event to write, and no verdict is open.
func (op operation) isDue() bool {
	return !op.isOpen() && (op.writes() || op.request.newlyWithheld != "")
}

func (e executor) writeAll(ctx context.Context, due []operation) (stepResult, error) {
	done, err := collect(ctx, due, func(op operation) (operation, error) {
		if op.writes() {
			sent, written, err := e.write(ctx, op, time.Time{})
			if err != nil {
				return op, op.failure(err)
			}
			op.request, op.next = sent, op.settledEntry(sent, written, sent.object, e.applier.API.Version)
			e.applier.report(Event{Object: op.ID, Message: op.done()})
		}
		if op.request.newlyWithheld != "" {
			e.applier.recordWithheld(ctx, op.next, op.request.newlyWithheld)
		}
		return op, nil
	})

	var result stepResult
	for _, op := range done {
		result.entries, result.written = append(result.entries, op.next), append(result.written, op.ID)
		if op.writes() {
			result.changes = append(result.changes, op.Change)
		}
	}
	return result, err
}

// write carries out one operation, and returns the request as it was sent, with the metadata of the result.
// A running Job that it replaces is waited for, until the deadline if there is one.
func (e executor) write(ctx context.Context, op operation, deadline time.Time) (request, *metav1.PartialObjectMetadata, error) {
	if op.Action != Update && op.meta != nil {
		if err := e.makeRoom(ctx, op, deadline); err != nil {
			return request{}, nil, err
		}
	}
	var sent request
	var answer []byte
	err := e.retry(ctx, op, func(schemaMayBeStale bool) (err error) {
		op.request.schemaMayBeStale = schemaMayBeStale
		sent, answer, err = e.applier.send(ctx, op.resource, op.request, false)
		return err
	})
	for _, warned := range sent.warnings {
		if !slices.Contains(op.warnings, warned) { // Its dry run has told of it.
			e.applier.reportMasked(warned)
		}
	}
	if err != nil {
		return sent, nil, err
	}
	e.recent.note(op)
	written := &metav1.PartialObjectMetadata{}
	return sent, written, json.Unmarshal(answer, written)
}

// makeRoom removes the object that an operation replaces, or waits for one that is already going.
func (e executor) makeRoom(ctx context.Context, op operation, deadline time.Time) error {
	if op.Action == Replace {
		if err := e.deleteToReplace(ctx, op, deadline); err != nil {
			return err
		}
	}
	if err := e.applier.awaitDeletion(ctx, op); err != nil || op.migration == nil {
		return err
	}
	return e.applier.labelPods(ctx, op) // The old set may have made another pod before it went.
}

func (e executor) deleteToReplace(ctx context.Context, op operation, deadline time.Time) (err error) {
	propagation := metav1.DeletePropagationBackground
	switch {
	case op.GroupKind() == kindJob:
		err = e.applier.letJobFinish(ctx, op, deadline)
	case op.migration != nil: // It is prepared already, unless its verdict was open until now.
		propagation, err = metav1.DeletePropagationOrphan, e.applier.prepareMigration(ctx, op)
	}
	if err != nil {
		return err
	}
	return e.applier.delete(ctx, op, propagation)
}

func (e executor) prepareMigrations(ctx context.Context, sets []operation) error {
	migrating := filter(sets, func(op operation) bool {
		mayYetBeRefused := op.isOpen() && op.migration != nil
		return op.next.Replacing != nil && op.next.Replacing.Orphans && !mayYetBeRefused
	})
	return each(ctx, migrating, func(op operation) error { return op.failure(e.applier.prepareMigration(ctx, op)) })
}

func (op operation) done() string {
	done := map[Action]string{Create: "created", Update: "changed", Replace: "replaced", Prune: "deleted"}[op.Action]
	if op.Note == "" {
		return done
	}
	return done + " (" + op.Note + ")"
}

func (op operation) changesSchema() bool {
	return op.GroupKind() == kinds.CRD && op.Action == Update
}
