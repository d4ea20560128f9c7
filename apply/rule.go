package apply

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/manifest"
)

// A rule fits what is sent to the object as it lives, or refuses the change.
type rule func(liveObject) (verdict, error)

// rules run in this order, and only for an object that exists and may have changed.
var rules = []rule{
	leaveNewerCRD,
	guardCRD,
	shareNamespace,
	keepJobLabels,
	keepMembersOnRollback,
	keepLargerClaim,
	keepLargerClaimTemplates,
	leaveInitialValues,
	leaveFilledPlaceholders,
	keepAppendedItems,
	leaveAutoscaledReplicas,
	leaveIgnoredFields,
	clearRivals,
}

// liveObject is what a rule is given. It must change none of it.
type liveObject struct {
	manifest.ID

	// want is the object as the rules before have left it.
	want, live *manifest.Object
	// ours is what we will own when the apply begins, and known is what anyone does.
	ours, known *fieldpath.Set
	was         Entry
	// ignored points at the fields that are left to others.
	ignored []string
	// unchanged is set where the chart asks for what it did in the last apply.
	unchanged, adopting, fromCRDs bool

	owner   owner
	options Options
	desired *Desired

	// These read the cluster.
	lastApplied func() (*Desired, error)
	autoscalers func() ([]autoscalingv1.HorizontalPodAutoscaler, error)
	resources   func(schema.GroupVersionResource) iter.Seq2[*manifest.Object, error]
}

// verdict is what a rule has decided. The zero verdict changes nothing.
type verdict struct {
	// object, if set, is sent in place of what was wanted.
	object *manifest.Object
	// take and give are fields that change their owner ahead of the apply.
	take, give *fieldpath.Set
	warnings   []string

	// These go into the object's [Entry].
	ignore, sharedWith, appended []string
	recheck                      bool

	// skip and borrow each give a reason not to write the object at all. One that is borrowed is someone else's from
	// now on. accept takes the live object as if it were what the chart asks for.
	skip, borrow string
	accept       bool
}

func (p planner) liveObject(ctx context.Context, op operation, known *fieldpath.Set) liveObject {
	return liveObject{
		ID: op.ID, want: op.request.object, live: op.request.live, ours: op.request.handover.Ours(op.request.live), known: known,
		was: op.was, ignored: op.next.Ignored, unchanged: op.was.Hash == op.want.hash, adopting: op.adopts, fromCRDs: op.want.fromCRDs,
		owner: p.owner, options: p.options, desired: p.desired,
		lastApplied: p.lastApplied,
		autoscalers: func() ([]autoscalingv1.HorizontalPodAutoscaler, error) { return p.autoscalers(ctx, op.Namespace) },
		resources: func(resource schema.GroupVersionResource) iter.Seq2[*manifest.Object, error] {
			return p.applier.allResources(ctx, resource)
		},
	}
}

// applyRules returns the operation as the rules have shaped it, and whether it may still write.
func (p planner) applyRules(ctx context.Context, op operation, known *fieldpath.Set) (operation, bool, error) {
	object := p.liveObject(ctx, op, known)
	for _, rule := range rules {
		object.want, object.ignored = op.request.object, op.next.Ignored
		decided, err := rule(object)
		if err != nil {
			return op, false, err
		}
		op = op.following(decided)
		switch {
		case decided.skip != "":
			return op.untouched().warned("%s", decided.skip), false, nil
		case decided.borrow != "":
			return op.borrowed(decided.borrow), false, nil
		case decided.accept:
			op.Change, op.next = Change{ID: op.ID}, op.settledEntry(op.request, object.live, object.live, p.survey.server)
			return op, false, nil
		}
	}
	return op, true, nil
}

func (op operation) following(decided verdict) operation {
	if decided.object != nil {
		op.request.object = decided.object
	}
	if decided.take != nil {
		op.request.handover.Take = op.request.handover.Take.Union(decided.take)
	}
	if decided.give != nil {
		op.request.handover.Give = op.request.handover.Give.Union(decided.give)
	}
	for _, message := range decided.warnings {
		op = op.warned("%s", message)
	}
	op.next.Ignored = slices.Concat(op.next.Ignored, decided.ignore)
	op.next.SharedWith = slices.Concat(op.next.SharedWith, decided.sharedWith)
	op.next.Appended = slices.Concat(op.next.Appended, decided.appended)
	op.next.Recheck = op.next.Recheck || decided.recheck
	return op
}

// compared lists the live fields beside the wanted ones.
func (o liveObject) compared() []fields.Field {
	return fields.Compare(o.live, o.want, o.known)
}

// lastWanted returns what the last apply asked for at a path. Where that is not known, it is what this one does.
func (o liveObject) lastWanted(path fieldpath.Path) (any, error) {
	if o.unchanged {
		return fields.Get(o.desired.object(o.ID), path), nil
	}
	previous, err := o.lastApplied()
	if err != nil {
		return nil, err
	}
	return fields.Get(cmp.Or(previous.object(o.ID), o.desired.object(o.ID)), path), nil
}

// owners names the managers of a field.
func (o liveObject) owners(path fieldpath.Path) []string {
	if len(o.live.GetManagedFields()) == 0 {
		return []string{fields.BeforeFirstApply}
	}
	return fields.Owners(o.live.GetManagedFields(), path)
}

// editedByHand reports whether a field was last set with a tool that people use. A browser writes as Mozilla.
func (o liveObject) editedByHand(path fieldpath.Path) bool {
	return slices.ContainsFunc(o.owners(path), func(manager string) bool {
		return strings.HasPrefix(manager, "kubectl") || slices.Contains([]string{"oc", "k9s", "Mozilla"}, manager)
	})
}

// keepLive returns the edit that lets a field stay as it is. Leaving out one of ours would remove it.
func (o liveObject) keepLive(path fieldpath.Path) fields.Edit {
	if o.ours.Has(path) {
		return fields.Edit{Path: path, Value: fields.Get(o.live, path)}
	}
	return fields.Edit{Path: path}
}
