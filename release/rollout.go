package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
)

// rollout is a plan, with the record that is to hold once it is carried out.
type rollout struct {
	next    *record
	plan    *apply.Plan
	desired *apply.Desired

	execution       apply.Execution
	createNamespace bool
	// finish, if set, may amend next after the plan has succeeded.
	finish func(context.Context)
}

// rollOut is the one way in which an apply or a rollback writes: intent, objects, outcome.
func (r *run) rollOut(ctx context.Context, ro rollout) (*Result, error) {
	next, current := ro.next, ro.next.current()
	upgrading := current.State != Deployed
	changes := ro.plan.Changes()
	next.Inventory = ro.plan.Inventory()
	if !upgrading && len(changes) == 0 && !r.mustSave(next) {
		return r.result(next), r.applier.Execute(ctx, ro.plan, ro.execution)
	}

	ctx, lock, err := r.begin(ctx, next, ro.createNamespace || ro.plan.CreatesNamespace(r.store.namespace))
	if err != nil {
		return nil, err
	}
	stored := r.storeRevision(ctx, ro)
	ro.execution.HooksRan = hookRecorder(lock, next)
	err = r.applier.Execute(ctx, ro.plan, ro.execution)
	next.Inventory = ro.plan.Inventory()
	switch {
	case err == nil:
		next.succeed()
		if ro.finish != nil {
			ro.finish(ctx)
		}
	case upgrading:
		current.State = Failed
		current.Note, _, _ = strings.Cut(err.Error(), "\n")
	}
	err = errors.Join(err, stored())

	if trimmed := next.draft(); trimmed.trim() && r.sweepRevisions(ctx, trimmed) == nil {
		next = trimmed
	}
	result := r.result(next)
	result.Upgraded, result.Changes = upgrading, append(result.Changes, changes...)
	return result, errors.Join(err, lock.unlock(ctx, next))
}

// mustSave reports whether the record needs a write although no object does.
func (r *run) mustSave(next *record) bool {
	// A template that is renamed or moved changes where its values are drawn, which a later render must know.
	return !next.Generated.Equal(r.saved.Generated) || next.helm() != r.saved.helm() ||
		!next.current().Stored || !next.Inventory.Equal(r.saved.Inventory) || r.saved.locked() || r.changesOperator()
}

// begin takes the lock and records the intent, in one write.
func (r *run) begin(ctx context.Context, next *record, createNamespace bool) (context.Context, *lock, error) {
	if err := r.claim(ctx, next); err != nil {
		return nil, nil, err
	}
	locked, lock, err := r.lock(ctx, r.store, r.saved, next)
	if !apierrors.IsNotFound(err) {
		return locked, lock, err
	}
	if !createNamespace {
		return nil, nil, fmt.Errorf("namespace %s does not exist: pass --create-namespace, or set createNamespace", r.store.namespace)
	}
	if err := r.applier.CreateNamespace(ctx); err != nil {
		return nil, nil, fmt.Errorf("creating namespace %s: %w", r.store.namespace, err)
	}
	return r.lock(ctx, r.store, r.saved, next)
}

// storeRevision writes the revision's content while its objects are applied. The function that it
// returns waits for that, and notes it in the record.
func (r *run) storeRevision(ctx context.Context, ro rollout) func() error {
	group := parallel.NewGroup(-1)
	current := ro.next.current()
	if number := current.Number; !current.Stored {
		stored := &content{Format: recordFormat, Documents: ro.desired.Documents(), Generated: ro.next.Generated}
		group.Go(func() error { return r.store.putRevision(ctx, number, stored) })
	}
	return func() error {
		err := group.Wait()
		current.Stored = err == nil
		return err
	}
}

// hookRecorder notes each event whose hooks have succeeded, so that a run which resumes does not repeat them.
func hookRecorder(lock *lock, next *record) func(context.Context, manifest.HookEvent) error {
	return func(ctx context.Context, event manifest.HookEvent) error {
		next.current().HooksRan = append(slices.Clone(next.current().HooksRan), event)
		return lock.save(ctx, next)
	}
}
