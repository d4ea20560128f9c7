package apply

import (
	"context"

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
	// Resize takes those steps. It writes nothing when none is left.
	Resize(ctx context.Context, set manifest.ID, report func(Event)) error
	// Describe reports on the members, a line each.
	Describe(ctx context.Context, set manifest.ID) ([]string, error)
}
