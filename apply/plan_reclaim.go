package apply

import (
	"cmp"
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
)

// reclaimFields restores our ownership of an object whose managedFields were wiped by an apiserver, or lost in a
// backup. Without it, a field that later leaves the chart would stay for ever. It also returns the fields of all
// managers, which tell the rules the object's shape.
//
// A dry run of what we applied last shows which fields that is. Those whose values still agree come back with two
// owners, us and whoever has them now. The others have been changed since, and the rules decide on them as usual.
func (p planner) reclaimFields(ctx context.Context, op operation) (operation, *fieldpath.Set, error) {
	live, manager := op.request.live, p.owner.manager()
	entries := live.GetManagedFields()
	lostTo := func(other string) bool { return other == fields.BeforeFirstApply }

	if wasApplied := op.was.UID != "" && op.was.Role != Borrowed; wasApplied && !op.adopts && !p.owner.manages(live) {
		last, err := p.lastApplied()
		if err != nil {
			return op, nil, err
		}
		if replayed := p.replay(ctx, op, last); replayed != nil {
			entries, lostTo = replayed, func(other string) bool { return other != manager }
			op.request.handover.Unowned = fields.All(replayed)
		}
	}
	if !op.adopts {
		op.request.handover.Reclaim = fields.OwnedBy(entries, manager).Intersection(fields.Where(entries, lostTo))
	}
	return op, fields.All(entries).Union(fields.All(live.GetManagedFields())), nil
}

// replay returns the managedFields that applying the last object again would give, or nil if that is refused.
func (p planner) replay(ctx context.Context, op operation, last *Desired) []metav1.ManagedFieldsEntry {
	again := p.newRequest(op)
	again.object, again.lenient = cmp.Or(last.object(op.ID), op.want.Object), true
	if again.object.GetAPIVersion() != op.want.GetAPIVersion() {
		again.object = op.want.Object
	}
	// What has changed since may make the old object invalid, as a claim's new size does.
	again.object = fields.Agreeing(again.object, op.request.live)
	_, answer, err := p.applier.send(ctx, op.resource, again, true)
	var result metav1.PartialObjectMetadata
	if err != nil || json.Unmarshal(answer, &result) != nil {
		return nil
	}
	return result.ManagedFields
}
