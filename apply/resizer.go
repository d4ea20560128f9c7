package apply

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/manifest"
)

// A StatefulSet whose members must be told of each other cannot be resized by setting spec.replicas.
const (
	// MembershipAnnotation names the [Resizer] that owns a StatefulSet's size once it exists.
	MembershipAnnotation = "topoform.io/membership"
	// MembersAnnotation is the size that the Resizer is to reach.
	MembersAnnotation = "topoform.io/members"
)

// Resizer moves a StatefulSet to the size in its [MembersAnnotation], by steps that its members survive.
type Resizer interface {
	// Steps says what Resize would do once set is applied, and only reads. An error refuses the apply.
	Steps(ctx context.Context, set *manifest.Object) (MemberSteps, error)
	// Resize takes those steps, and returns the ones that it took, also beside an error.
	Resize(ctx context.Context, set manifest.ID, options ResizeOptions) (MemberSteps, error)
	// Describe reports on the members and their health, and only reads.
	Describe(ctx context.Context, set manifest.ID) (Membership, error)
}

// Founder is a [Resizer] that has work to do before the first pod of a StatefulSet can start.
type Founder interface {
	// PrepareFounding is called just before the StatefulSet is created, and may be called again.
	PrepareFounding(ctx context.Context, set manifest.ID) error
}

// MemberSteps is what a [Resizer] does.
type MemberSteps struct {
	Steps []string
	// ChangesSize tells a resize from the repair of a member.
	ChangesSize bool
}

// ResizeOptions are those of an [Execution].
type ResizeOptions struct {
	// Wait stays until the members are healthy, also when no step is left.
	Wait bool
	// ReadOnly asks for [ErrPlanOutdated] in place of any step.
	ReadOnly bool
	Report   func(Event)
}

// change has no Action if there are no steps.
func (m MemberSteps) change(op operation) Change {
	change := Change{ID: op.ID, Source: op.Source, Note: strings.Join(m.Steps, "; ")}
	if len(m.Steps) > 0 && m.ChangesSize {
		change.Action = Resize
	} else if len(m.Steps) > 0 {
		change.Action = Repair
	}
	return change
}

// keepMembersOnRollback is the rule that leaves a membership as large as it is: going back to old settings is no
// request to remove members.
func keepMembersOnRollback(object liveObject) (verdict, error) {
	live, _ := strconv.Atoi(object.live.Annotation(MembersAnnotation))
	wanted, err := strconv.Atoi(object.want.Annotation(MembersAnnotation))
	if !object.options.Rollback || err != nil || wanted >= live {
		return verdict{}, nil
	}
	return verdict{
		object:   fields.Edited(object.want, fields.Edit{Path: annotationPath(MembersAnnotation), Value: strconv.Itoa(live)}),
		recheck:  true, // A later apply of the same objects does mean it.
		warnings: []string{fmt.Sprintf("stays at %d members: a rollback removes none", live)},
	}, nil
}

func membership(object *manifest.Object) string {
	if object.ID().GroupKind() != kindStatefulSet {
		return ""
	}
	return object.Annotation(MembershipAnnotation)
}

// foundsMembership reports the creation of a StatefulSet that has members.
func (op operation) foundsMembership() bool {
	return op.next.Membership != "" && op.Action == Create
}

func (e executor) prepareFoundings(ctx context.Context, sets []operation) error {
	for _, op := range sets {
		if founder, ok := e.applier.Resizers[op.next.Membership].(Founder); ok {
			if err := founder.PrepareFounding(ctx, op.ID); err != nil {
				return op.failure(err)
			}
		}
	}
	return nil
}

// planResizes returns an operation for each StatefulSet that has a membership.
func (p planner) planResizes(ctx context.Context, objects []operation) ([]operation, error) {
	sets := filter(objects, func(op operation) bool { return op.next.Membership != "" })
	return collect(ctx, sets, func(op operation) (operation, error) {
		op.Source = op.want.Source
		resizer := p.applier.Resizers[op.next.Membership]
		if resizer == nil {
			return op, op.failure(fmt.Errorf("annotation %s: no Resizer is called %q", MembershipAnnotation, op.next.Membership))
		}
		steps, err := resizer.Steps(ctx, op.request.object)
		return operation{Change: steps.change(op), next: op.next}, op.failure(err)
	})
}
