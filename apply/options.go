package apply

import (
	"context"
	"time"

	"github.com/topoform/topoform/manifest"
)

// Options shape a plan.
type Options struct {
	// Upgrade is set once the release has something to break. Then new objects get a dry run too, and an
	// unknown field is an error.
	Upgrade bool
	// Rollback leaves a CRD as it is rather than take anything from it, and lowers no membership.
	Rollback bool
	// Delete plans the end of the release: everything goes, and only hooks are taken from what is desired.
	Delete bool
	// Preview is set for a plan that is only shown. Without the right to a dry run it is approximate.
	Preview bool
	// Before and After name the hooks that run around the changes, if any are to.
	Before, After manifest.HookEvent
	// Test runs the test hooks once all else is done, before the prune.
	Test bool

	// Adopt takes over objects that belong to someone else.
	Adopt bool
	// AllowDelete names objects that may be deleted although data goes with them.
	AllowDelete manifest.Targets
	// Recreate names objects that may be replaced when an immutable field changes. One that has left the chart
	// may be deleted ahead of its successor, if that is refused while it exists.
	Recreate manifest.Targets
	Ignore   []Ignore
	// Leave lists objects whose drift is not repaired this time.
	Leave []manifest.ID
	// Forget lists objects that are neither applied nor pruned, and leave the inventory.
	Forget []manifest.ID
	// LookedUp lists objects that the chart read. It may have left one out only because it exists.
	LookedUp []manifest.ID

	// LastApplied, if set, returns the objects of the last apply. It is called at most once, and only where
	// managedFields cannot tell what is ours: after that was wiped, or when someone has added to an atomic list.
	LastApplied func(context.Context) (*Desired, error)
	// AsUpgrade is what the chart renders for an upgrade, where what is desired was rendered for an install. Fields
	// that it lacks are initial values, and are not taken back from someone who has changed them.
	AsUpgrade *Desired
	// Now is the time by which back-offs are judged. Zero is the present.
	Now time.Time
}
