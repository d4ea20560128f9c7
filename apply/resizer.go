package apply

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/manifest"
)

// A StatefulSet such as etcd cannot be resized by setting spec.replicas alone, because each member has to be added to
// or removed from the cluster. These annotations hand its size over to a [Resizer].
const (
	// MembershipAnnotation names the [Resizer] that owns a StatefulSet's size once it exists.
	MembershipAnnotation = "topoform.io/membership"
	// MembersAnnotation is the size that the Resizer is to reach.
	MembersAnnotation = "topoform.io/members"
)

// Resizer brings a StatefulSet to the size in its [MembersAnnotation], in steps that keep the members' cluster
// available.
type Resizer interface {
	// Steps returns what Resize would do after set is applied. It only reads. An error fails the plan.
	Steps(ctx context.Context, set *manifest.Object) (MemberSteps, error)
	// Resize performs the steps. It returns the steps that it took, even when it returns an error.
	Resize(ctx context.Context, set manifest.ID, options ResizeOptions) (MemberSteps, error)
	// Describe reports on the members and their health, and only reads.
	Describe(ctx context.Context, set manifest.ID) (Membership, error)
}

// Bootstrapper is a [Resizer] that has work to do before the first pod of a StatefulSet can start.
type Bootstrapper interface {
	// PrepareBootstrap is called just before the StatefulSet is created, and may be called again.
	PrepareBootstrap(ctx context.Context, set manifest.ID) error
}

// MemberSteps describes the steps that a [Resizer] plans or has taken.
type MemberSteps struct {
	Steps []string
	// ChangesSize is true for a resize, and false if members are only repaired.
	ChangesSize bool
}

// ResizeOptions passes the settings of an [Execution] on to a [Resizer].
type ResizeOptions struct {
	// Wait makes Resize wait until the members are healthy, even if there are no steps to take.
	Wait bool
	// ReadOnly makes Resize return [ErrPlanOutdated] instead of taking a step.
	ReadOnly bool
	Report   func(Event)
}

// toChange converts the steps to a Change, which has no Action if there are no steps.
func (m MemberSteps) toChange(op operation) Change {
	change := Change{ID: op.ID, Source: op.Source, Note: strings.Join(m.Steps, "; ")}
	if len(m.Steps) > 0 && m.ChangesSize {
		change.Action = Resize
	} else if len(m.Steps) > 0 {
		change.Action = Repair
	}
	return change
}

// keepMembersOnRollback is the rule that stops a rollback from reducing the number of members. A user who returns to
// old settings is not asking to remove members.
func keepMembersOnRollback(object ruleInput) (ruleResult, error) {
	live, _ := strconv.Atoi(object.live.Annotation(MembersAnnotation))
	wanted, err := strconv.Atoi(object.want.Annotation(MembersAnnotation))
	if !object.options.Rollback || err != nil || wanted >= live {
		return ruleResult{}, nil
	}
	return ruleResult{
		object:   fields.Edited(object.want, fields.Edit{Path: annotationPath(MembersAnnotation), Value: strconv.Itoa(live)}),
		recheck:  true, // A later apply of the same objects, which is not a rollback, must reduce the number.
		warnings: []string{fmt.Sprintf("stays at %d members: a rollback removes none", live)},
	}, nil
}

func resizerName(object *manifest.Object) string {
	if object.ID().GroupKind() != kindStatefulSet {
		return ""
	}
	return object.Annotation(MembershipAnnotation)
}

// createsMembership reports whether the operation creates a StatefulSet that has a [Resizer].
func (op operation) createsMembership() bool {
	return op.next.Membership != "" && op.Action == Create
}

func (e executor) prepareNewMemberships(ctx context.Context, sets []operation) error {
	for _, op := range sets {
		if bootstrapper, ok := e.applier.Resizers[op.next.Membership].(Bootstrapper); ok {
			if err := bootstrapper.PrepareBootstrap(ctx, op.ID); err != nil {
				return op.wrapError(err)
			}
		}
	}
	return nil
}

// planResizes returns an operation for each StatefulSet that has a [Resizer].
func (p planner) planResizes(ctx context.Context, objects []operation) ([]operation, error) {
	sets := filter(objects, func(op operation) bool { return op.next.Membership != "" })
	return collectSuccesses(ctx, sets, func(op operation) (operation, error) {
		op.Source = op.want.Source
		resizer := p.applier.Resizers[op.next.Membership]
		if resizer == nil {
			return op, op.wrapError(fmt.Errorf("annotation %s: no Resizer is called %q", MembershipAnnotation, op.next.Membership))
		}
		steps, err := resizer.Steps(ctx, op.request.object)
		return operation{Change: steps.toChange(op), next: op.next}, op.wrapError(err)
	})
}
