package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// A guard decides whether an obsolete object must be kept instead of pruned.
type guard func(guardInput) (guardResult, error)

// guards run in this order. The first that gives a reason decides.
var guards = []guard{
	keepByPolicy,
	keepSharedNamespace,
	keepNeededByChart,
	keepContainerOfKept,
	keepPreviouslyKeptOnRollback,
	keepMemberBudgetOnRollback,
	keepData,
	keepOwnerOfRemaining,
}

// guardInput describes an obsolete object to a guard. Guards must not modify it.
type guardInput struct {
	manifest.ID

	liveMeta metav1.Object
	previous Entry
	owner    owner
	options  Options
	desired  []*desiredObject
	// kept holds the other obsolete objects that will not be deleted.
	kept []operation
	// dependents indexes the kept and the desired objects by their owners.
	dependents dependentsByOwner

	// These functions send requests.
	readCascade func() (cascade, error)
	readLive    func() (*manifest.Object, error)
}

// guardResult is a guard's decision. An empty reason means that the guard allows the delete.
type guardResult struct {
	reason string
	// overridable is set if [Options.AllowDelete] would allow the delete.
	overridable bool
}

func (p planner) newGuardInput(ctx context.Context, op operation, kept []operation) guardInput {
	return guardInput{
		ID: op.ID, liveMeta: op.liveMeta, previous: op.previous, owner: p.owner, options: p.options, desired: p.desired.objects, kept: kept,
		readCascade: func() (cascade, error) { return p.readCascade(ctx, op.Namespace) },
		readLive:    func() (*manifest.Object, error) { return p.applier.getObject(ctx, op.resource, op.ID) },
	}
}

func runGuards(object guardInput) (guardResult, error) {
	for _, guard := range guards {
		result, err := guard(object)
		if err != nil || result.reason != "" {
			return result, err
		}
	}
	return guardResult{}, nil
}

func keepByPolicy(object guardInput) (guardResult, error) {
	if kinds.AsksToBeKept(object.liveMeta) || object.previous.Keep {
		return guardResult{reason: kinds.ResourcePolicyAnnotation + " is keep"}, nil
	}
	return guardResult{}, nil
}

func keepSharedNamespace(object guardInput) (guardResult, error) {
	if other := object.owner.otherRelease(object.liveMeta); other != "" {
		return guardResult{reason: "release " + other + " applies it too"}, nil
	}
	return guardResult{}, nil
}

// keepNeededByChart keeps the Namespace or the CRD of a desired object, and any object that the chart read with lookup.
// A template may render a Secret only if lookup finds none, and the next apply must not prune that Secret.
func keepNeededByChart(object guardInput) (guardResult, error) {
	if slices.Contains(object.options.LookedUp, object.ID) && !object.options.AllowDelete.Matches(object.ID) {
		return guardResult{reason: "the chart reads it with lookup, and may not make it again", overridable: true}, nil
	}
	if object.GroupKind() == kindNamespace && object.Name == object.owner.namespace && !object.options.Delete {
		return guardResult{reason: "the release is recorded in it"}, nil
	}
	for _, want := range object.desired {
		if object.contains(want.id, want.resource) {
			return guardResult{reason: want.id.String() + " would go with it"}, nil
		}
	}
	return guardResult{}, nil
}

// keepContainerOfKept keeps the Namespace or the CRD of an object that is kept.
func keepContainerOfKept(object guardInput) (guardResult, error) {
	for _, kept := range object.kept {
		if object.contains(kept.ID, kept.resource) {
			return guardResult{reason: kept.String() + ", which is kept, would go with it"}, nil
		}
	}
	return guardResult{}, nil
}

// keepOwnerOfRemaining keeps an object whose deletion would cascade to another object of the release. For example, a
// controller that fills a Secret often makes its custom resource the owner of that Secret.
func keepOwnerOfRemaining(object guardInput) (guardResult, error) {
	allowed := object.options.AllowDelete
	if id, found := object.dependents.findProtected(object.liveMeta.GetUID(), allowed); found && !allowed.Matches(object.ID) {
		return guardResult{reason: id.String() + " would go with it", overridable: true}, nil
	}
	return guardResult{}, nil
}

// contains reports whether o is the Namespace or the CRD of the given object.
func (o guardInput) contains(id manifest.ID, resource cluster.Resource) bool {
	return o.GroupKind() == kindNamespace && o.Name == id.Namespace ||
		o.GroupKind() == kinds.CRD && o.Name == resource.GroupResource().String()
}

// keepPreviouslyKeptOnRollback keeps what an earlier run kept. A rollback renders no chart, so it cannot tell whether
// the chart still looks the object up.
func keepPreviouslyKeptOnRollback(object guardInput) (guardResult, error) {
	if object.options.Rollback && object.previous.Role == Kept && !object.options.AllowDelete.Matches(object.ID) {
		return guardResult{reason: "an earlier run kept it"}, nil
	}
	return guardResult{}, nil
}

// keepMemberBudgetOnRollback keeps a PodDisruptionBudget, because [keepMembersOnRollback] keeps the members that it
// protects.
func keepMemberBudgetOnRollback(object guardInput) (guardResult, error) {
	hasMembers := func(want *desiredObject) bool { return resizerName(want.Object) != "" }
	if object.options.Rollback && object.Kind == "PodDisruptionBudget" && slices.ContainsFunc(object.desired, hasMembers) {
		return guardResult{reason: "a rollback removes no members, and they need it"}, nil
	}
	return guardResult{}, nil
}
