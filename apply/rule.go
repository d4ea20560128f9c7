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

// A rule adjusts the request for an object in view of the live object, or refuses the change with an error.
type rule func(ruleInput) (ruleResult, error)

// rules run in this order, and only for an object that exists and may have changed.
var rules = []rule{
	keepNewerCRD,
	guardCRD,
	shareNamespace,
	keepJobLabels,
	keepMembersOnRollback,
	keepLargerClaim,
	keepLargerClaimTemplates,
	omitInitialValues,
	omitFilledPlaceholders,
	keepAppendedItems,
	ignoreAutoscaledReplicas,
	omitIgnoredFields,
	clearExclusiveFields,
}

// ruleInput describes an existing object to a rule. Rules must not modify it.
type ruleInput struct {
	manifest.ID

	// want is the object to send, as adjusted by the earlier rules.
	want, live *manifest.Object
	// ownedFields are the fields that the release owns when the apply starts. allFields are the fields of all managers.
	ownedFields, allFields *fieldpath.Set
	previous               Entry
	// ignored holds JSON pointers to the fields that are left to other managers.
	ignored []string
	// unchanged is set if the chart renders the same object as in the last apply.
	unchanged, adopting, fromCRDs bool

	owner   owner
	options Options
	desired *Desired

	// These functions send requests.
	lastApplied     func() (*Desired, error)
	listAutoscalers func() ([]autoscalingv1.HorizontalPodAutoscaler, error)
	listResources   func(schema.GroupVersionResource) iter.Seq2[*manifest.Object, error]
}

// ruleResult is a rule's decision. The zero value changes nothing.
type ruleResult struct {
	// object, if set, replaces the object to send.
	object *manifest.Object
	// take and give are the fields that the release takes over and gives up before the apply.
	take, give *fieldpath.Set
	warnings   []string

	// These go into the object's [Entry].
	ignore, sharedWith, appended []string
	recheck                      bool

	// Each of the following cancels the write.

	// skipReason keeps the previous inventory entry, so the next apply tries the change again.
	skipReason string
	// borrowReason records the object as owned by someone else.
	borrowReason string
	// acceptLive records the live object as if the chart had produced it.
	acceptLive bool
}

func (p planner) newRuleInput(ctx context.Context, op operation, allFields *fieldpath.Set) ruleInput {
	return ruleInput{
		ID: op.ID, want: op.request.object, live: op.request.live,
		ownedFields: op.request.handover.OwnedAfter(op.request.live), allFields: allFields,
		previous: op.previous, ignored: op.next.Ignored,
		unchanged: op.previous.Hash == op.want.hash, adopting: op.adopts, fromCRDs: op.want.fromCRDs,
		owner: p.owner, options: p.options, desired: p.desired,
		lastApplied:     p.lastApplied,
		listAutoscalers: func() ([]autoscalingv1.HorizontalPodAutoscaler, error) { return p.listAutoscalers(ctx, op.Namespace) },
		listResources: func(resource schema.GroupVersionResource) iter.Seq2[*manifest.Object, error] {
			return p.applier.listInAllNamespaces(ctx, resource)
		},
	}
}

// applyRules runs all rules on the operation. mayWrite is false if a rule has cancelled the write.
func (p planner) applyRules(ctx context.Context, op operation, allFields *fieldpath.Set) (_ operation, mayWrite bool, _ error) {
	input := p.newRuleInput(ctx, op, allFields)
	for _, rule := range rules {
		input.want = op.request.object
		input.ignored = op.next.Ignored
		result, err := rule(input)
		if err != nil {
			return op, false, err
		}
		op = op.withRuleResult(result)
		switch {
		case result.skipReason != "":
			return op.asUnchanged().withWarning("%s", result.skipReason), false, nil
		case result.borrowReason != "":
			return op.asBorrowed(result.borrowReason), false, nil
		case result.acceptLive:
			return op.asUpToDate(p.survey.server), false, nil
		}
	}
	return op, true, nil
}

func (op operation) withRuleResult(result ruleResult) operation {
	if result.object != nil {
		op.request.object = result.object
	}
	if result.take != nil {
		op.request.handover.Take = op.request.handover.Take.Union(result.take)
	}
	if result.give != nil {
		op.request.handover.Give = op.request.handover.Give.Union(result.give)
	}
	for _, message := range result.warnings {
		op = op.withWarning("%s", message)
	}
	op.next.Ignored = slices.Concat(op.next.Ignored, result.ignore)
	op.next.SharedWith = slices.Concat(op.next.SharedWith, result.sharedWith)
	op.next.Appended = slices.Concat(op.next.Appended, result.appended)
	op.next.Recheck = op.next.Recheck || result.recheck
	return op
}

// compareFields pairs each live field with the wanted value at the same path.
func (o ruleInput) compareFields() []fields.Field {
	return fields.Compare(o.live, o.want, o.allFields)
}

// lastAppliedValue returns the value that the last apply sent at a path. If that is unknown, it returns the currently
// desired value.
func (o ruleInput) lastAppliedValue(path fieldpath.Path) (any, error) {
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
func (o ruleInput) owners(path fieldpath.Path) []string {
	if len(o.live.GetManagedFields()) == 0 {
		return []string{fields.BeforeFirstApply}
	}
	return fields.Owners(o.live.GetManagedFields(), path)
}

// editedByHand reports whether a field was last set with an interactive tool. Web consoles appear as the manager
// Mozilla.
func (o ruleInput) editedByHand(path fieldpath.Path) bool {
	return slices.ContainsFunc(o.owners(path), func(manager string) bool {
		return strings.HasPrefix(manager, "kubectl") || slices.Contains([]string{"oc", "k9s", "Mozilla"}, manager)
	})
}

// editToKeepLive returns the edit that leaves a field at its live value. A field that the release owns has to be sent
// back, because omitting it would remove it.
func (o ruleInput) editToKeepLive(path fieldpath.Path) fields.Edit {
	if o.ownedFields.Has(path) {
		return fields.Edit{Path: path, Value: fields.Get(o.live, path)}
	}
	return fields.Edit{Path: path}
}
