package apply

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	Steps(ctx context.Context, set *manifest.Object) ([]string, error)
	// Resize takes those steps. It writes nothing when none is left, and then waits for the members only
	// if asked to.
	Resize(ctx context.Context, set manifest.ID, wait bool, report func(Event)) error
	// Describe reports on the members, a line each.
	Describe(ctx context.Context, set manifest.ID) ([]string, error)
}

// keepMembersOnRollback leaves a membership as large as it is: going back to old settings is no request
// to remove members.
func keepMembersOnRollback(_ context.Context, p *planner, s *step) error {
	live, _ := strconv.Atoi(s.live.Annotation(MembersAnnotation))
	wanted, err := strconv.Atoi(s.object.Annotation(MembersAnnotation))
	if !p.Rollback || err != nil || wanted >= live {
		return nil
	}
	s.next.Recheck = true // A later apply of the same objects does mean it.
	s.warn("stays at %d members: a rollback removes none", live)
	return unstructured.SetNestedField(s.edit().Object, strconv.Itoa(live), "metadata", "annotations", MembersAnnotation)
}

func membership(object *manifest.Object) string {
	if object.ID().GroupKind() != kindStatefulSet {
		return ""
	}
	return object.Annotation(MembershipAnnotation)
}

func hasMembers(s *step) bool {
	return s.next.Membership != ""
}

func (p *Plan) planResizes(ctx context.Context) error {
	for _, s := range filter(p.steps, hasMembers) {
		resizer := p.planner.Resizers[s.next.Membership]
		if resizer == nil {
			return s.want.problem(fmt.Errorf("annotation %s: no membership is called %q", MembershipAnnotation, s.next.Membership))
		}
		steps, err := resizer.Steps(ctx, s.object)
		if err != nil {
			return s.want.problem(err)
		}
		if len(steps) > 0 {
			p.resizes = append(p.resizes, Change{ID: s.ID, Action: Resize, Source: s.Source, Note: strings.Join(steps, "; ")})
		}
	}
	return nil
}

func (a *Applier) resize(ctx context.Context, steps []*step, execution Execution) error {
	return each(ctx, filter(steps, hasMembers), func(s *step) error {
		return s.want.problem(a.Resizers[s.next.Membership].Resize(ctx, s.ID, execution.Wait, a.relay))
	})
}

// Members describes the members of the inventory's StatefulSets that have any, or says why it cannot.
func (a *Applier) Members(ctx context.Context, inventory Inventory) []string {
	var members []string
	for _, entry := range inventory {
		resizer := a.Resizers[entry.Membership]
		if resizer == nil || entry.Role != Applied {
			continue
		}
		lines, err := resizer.Describe(ctx, entry.ID)
		if err != nil {
			lines = append(lines, fmt.Sprintf("%s: %v", entry.ID, a.masked(err)))
		}
		members = append(members, lines...)
	}
	return members
}
