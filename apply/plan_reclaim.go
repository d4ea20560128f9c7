package apply

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/manifest"
)

// reclaimFields restores the release's ownership of fields after managedFields was wiped, or lost in a restore from a
// backup. Without ownership, a field that later leaves the chart would never be removed. It also returns the fields of
// all managers, from which the rules learn which lists have keys and which values are atomic.
//
// To find the fields to reclaim, it sends a dry run of the last applied object and takes the fields that the dry run
// leaves unchanged. The other fields were changed by someone else, and the rules handle them as usual.
func (p planner) reclaimFields(ctx context.Context, op operation) (operation, *fieldpath.Set, error) {
	live, manager := op.request.live, p.owner.manager()
	entries := live.GetManagedFields()
	known := fields.All(entries)
	if op.adopts {
		return op, known, nil
	}
	if p.owner.manages(live) || op.previous.UID == "" || op.previous.Role == Borrowed {
		// The first apply after a wipe shares its fields with the manager before-first-apply, which would stop them
		// from being removed.
		op.request.handover.Reclaim = fields.OwnedBy(entries, manager).Intersection(fields.OwnedBy(entries, fields.BeforeFirstApply))
		return op, known, nil
	}

	last, err := p.lastApplied()
	if err != nil {
		return op, nil, err
	}
	replayed := p.dryRunLastApplied(ctx, op, last)
	if replayed == nil {
		return op, known, nil
	}
	known = known.Union(fields.All(replayed.GetManagedFields()))
	op.request.handover.Reclaim = fields.Unchanged(fields.OwnedBy(replayed.GetManagedFields(), manager), live, replayed)
	op.request.handover.Unowned = known
	return op, known, nil
}

// dryRunLastApplied returns the result of applying the last applied object again, or nil if the apiserver rejects that.
func (p planner) dryRunLastApplied(ctx context.Context, op operation, last *Desired) *manifest.Object {
	object := cmp.Or(last.object(op.ID), op.want.Object)
	if object.GetAPIVersion() != op.want.GetAPIVersion() {
		object = op.want.Object
	}
	again := p.newRequest(op)
	again.lenient = true
	// The old object may have become invalid, as when a claim has been expanded. The second attempt omits the values
	// that differ.
	for _, attempt := range []*manifest.Object{object, fields.WithoutDifferingScalars(object, op.request.live)} {
		again.object = attempt
		_, body, err := p.applier.send(ctx, op.resource, again, true)
		result := &manifest.Object{}
		if err == nil && json.Unmarshal(body, &result.Object) == nil {
			return result
		}
	}
	return nil
}
