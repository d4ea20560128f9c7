package apply

import (
	"context"
	"strconv"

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
	s.warn("stays at %d members: a rollback removes none", live)
	return unstructured.SetNestedField(s.edit().Object, strconv.Itoa(live), "metadata", "annotations", MembersAnnotation)
}
