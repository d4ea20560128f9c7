package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// A guard says why an object that has left the chart must stay, if it must.
type guard func(leavingObject) (keeping, error)

var guards = []guard{
	keepByPolicy,
	keepSharedNamespace,
	keepWhatTheChartNeeds,
	keepWhatHoldsKept,
	keepKeptOnRollback,
	keepBudgetOfMembers,
	keepData,
	keepOwnerOfWhatStays,
}

// leavingObject is what a guard is given. It must change none of it.
type leavingObject struct {
	manifest.ID

	meta    metav1.Object
	was     Entry
	owner   owner
	options Options
	desired []*desiredObject
	// staying holds the other objects that have left the chart and are not deleted.
	staying []operation
	// owned holds those and the desired objects, by their owners.
	owned dependents

	// These read the cluster.
	cascade func() (cascade, error)
	live    func() (*manifest.Object, error)
}

// keeping is a guard's verdict. With no reason the object may go.
type keeping struct {
	reason string
	// overridable is set where [Options.AllowDelete] would let it go.
	overridable bool
}

func (p planner) leavingObject(ctx context.Context, op operation, staying []operation) leavingObject {
	return leavingObject{
		ID: op.ID, meta: op.meta, was: op.was, owner: p.owner, options: p.options, desired: p.desired.objects, staying: staying,
		cascade: func() (cascade, error) { return p.cascadeIn(ctx, op.Namespace) },
		live:    func() (*manifest.Object, error) { return p.applier.get(ctx, op.resource, op.ID) },
	}
}

func askGuards(object leavingObject) (keeping, error) {
	for _, guard := range guards {
		if verdict, err := guard(object); err != nil || verdict.reason != "" {
			return verdict, err
		}
	}
	return keeping{}, nil
}

func keepByPolicy(object leavingObject) (keeping, error) {
	if kinds.AsksToBeKept(object.meta) || object.was.Keep {
		return keeping{reason: kinds.ResourcePolicyAnnotation + " is keep"}, nil
	}
	return keeping{}, nil
}

func keepSharedNamespace(object leavingObject) (keeping, error) {
	if other := object.owner.otherRelease(object.meta); other != "" {
		return keeping{reason: "release " + other + " applies it too"}, nil
	}
	return keeping{}, nil
}

// keepWhatTheChartNeeds spares what holds or defines a desired object, and what the chart looked up: a
// template that renders a Secret only while there is none must not have it pruned by the next apply.
func keepWhatTheChartNeeds(object leavingObject) (keeping, error) {
	if slices.Contains(object.options.LookedUp, object.ID) && !object.options.AllowDelete.Matches(object.ID) {
		return keeping{reason: "the chart reads it with lookup, and may not make it again", overridable: true}, nil
	}
	if object.GroupKind() == kindNamespace && object.Name == object.owner.namespace && !object.options.Delete {
		return keeping{reason: "the release is recorded in it"}, nil
	}
	for _, want := range object.desired {
		if object.contains(want.id, want.resource) {
			return keeping{reason: want.id.String() + " would go with it"}, nil
		}
	}
	return keeping{}, nil
}

func keepWhatHoldsKept(object leavingObject) (keeping, error) {
	for _, kept := range object.staying {
		if object.contains(kept.ID, kept.resource) {
			return keeping{reason: kept.String() + ", which is kept, would go with it"}, nil
		}
	}
	return keeping{}, nil
}

// keepOwnerOfWhatStays is for a controller that has made its resource the owner of another of the release's objects,
// as those that fill Secrets do.
func keepOwnerOfWhatStays(object leavingObject) (keeping, error) {
	allowed := object.options.AllowDelete
	if id, found := object.owned.unpermitted(object.meta.GetUID(), allowed); found && !allowed.Matches(object.ID) {
		return keeping{reason: id.String() + " would go with it", overridable: true}, nil
	}
	return keeping{}, nil
}

// contains reports whether the object is the Namespace or the CRD of another.
func (o leavingObject) contains(id manifest.ID, resource cluster.Resource) bool {
	return o.GroupKind() == kindNamespace && o.Name == id.Namespace ||
		o.GroupKind() == kinds.CRD && o.Name == resource.GroupResource().String()
}

// keepKeptOnRollback stands by an earlier verdict, for which a rollback has no chart to ask.
func keepKeptOnRollback(object leavingObject) (keeping, error) {
	if object.options.Rollback && object.was.Role == Kept && !object.options.AllowDelete.Matches(object.ID) {
		return keeping{reason: "an earlier run kept it"}, nil
	}
	return keeping{}, nil
}

// keepBudgetOfMembers goes with [keepMembersOnRollback]: members that stay need their budget.
func keepBudgetOfMembers(object leavingObject) (keeping, error) {
	hasMembers := func(want *desiredObject) bool { return membership(want.Object) != "" }
	if object.options.Rollback && object.Kind == "PodDisruptionBudget" && slices.ContainsFunc(object.desired, hasMembers) {
		return keeping{reason: "a rollback removes no members, and they need it"}, nil
	}
	return keeping{}, nil
}
