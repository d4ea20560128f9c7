package apply

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/manifest"
)

// reclaimFields restores our ownership of an object whose managedFields were wiped by an apiserver, or lost in a
// backup. Without it, a field that later leaves the chart would stay for ever. It also returns the fields of all
// managers, which tell the rules the object's shape.
//
// A dry run of what we applied last shows which fields that is: those of ours that it leaves as they are. The others
// have been changed since, and the rules decide on them as usual.
func (p planner) reclaimFields(ctx context.Context, op operation) (operation, *fieldpath.Set, error) {
	live, manager := op.request.live, p.owner.manager()
	entries := live.GetManagedFields()
	known := fields.All(entries)
	if op.adopts {
		return op, known, nil
	}
	if p.owner.manages(live) || op.was.UID == "" || op.was.Role == Borrowed {
		// An apply that followed a wipe shares our fields with the apiserver's stand-in, which would keep them.
		op.request.handover.Reclaim = fields.OwnedBy(entries, manager).Intersection(fields.OwnedBy(entries, fields.BeforeFirstApply))
		return op, known, nil
	}

	last, err := p.lastApplied()
	if err != nil {
		return op, nil, err
	}
	replayed := p.replay(ctx, op, last)
	if replayed == nil {
		return op, known, nil
	}
	known = known.Union(fields.All(replayed.GetManagedFields()))
	op.request.handover.Reclaim = fields.Unchanged(fields.OwnedBy(replayed.GetManagedFields(), manager), live, replayed)
	op.request.handover.Unowned = known
	return op, known, nil
}

// replay returns what applying the last object again would give, or nil if that is refused.
func (p planner) replay(ctx context.Context, op operation, last *Desired) *manifest.Object {
	object := cmp.Or(last.object(op.ID), op.want.Object)
	if object.GetAPIVersion() != op.want.GetAPIVersion() {
		object = op.want.Object
	}
	again := p.newRequest(op)
	again.lenient = true
	// What has changed since may make the old object invalid, as a claim's new size does.
	for _, attempt := range []*manifest.Object{object, fields.Agreeing(object, op.request.live)} {
		again.object = attempt
		_, answer, err := p.applier.send(ctx, op.resource, again, true)
		result := &manifest.Object{}
		if err == nil && json.Unmarshal(answer, &result.Object) == nil {
			return result
		}
	}
	return nil
}
