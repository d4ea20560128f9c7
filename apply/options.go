package apply

import (
	"context"
	"time"

	"github.com/topoform/topoform/manifest"
)

// Options control how a plan is made.
type Options struct {
	// Upgrade is set when the release is already running, so a partial apply could break it. New objects then get a dry
	// run too, and an unknown field is an error.
	Upgrade bool
	// Rollback keeps a CRD unchanged if it would lose a field or a version, and never removes members from a
	// StatefulSet.
	Rollback bool
	// Delete plans the deletion of the whole release. Of the desired objects, only the hooks are used.
	Delete bool
	// Preview is set for a plan that is only displayed. If the user may not send dry runs, the plan is approximate.
	Preview bool
	// Before and After name the hook events to run before and after the changes. Either may be empty.
	Before, After manifest.HookEvent
	// Test runs the test hooks after everything else, except the prune.
	Test bool

	// Adopt takes over objects that belong to someone else.
	Adopt bool
	// AllowDelete selects objects that may be deleted even though data is deleted with them.
	AllowDelete manifest.Targets
	// Recreate selects objects that may be replaced when an immutable field changes. It also allows an obsolete object
	// to be deleted early, if its successor is rejected while it exists.
	Recreate manifest.Targets
	Ignore   []Ignore
	// Leave lists objects whose drift is not repaired in this run.
	Leave []manifest.ID
	// Forget lists objects that are removed from the inventory without being pruned.
	Forget []manifest.ID
	// LookedUp lists the objects that the chart read with lookup. They are not pruned, because the chart may have
	// skipped rendering them only because they exist.
	LookedUp []manifest.ID

	// LastApplied, if set, returns the objects of the last apply. It is called at most once, and only if managedFields
	// cannot tell what the release owns: after managedFields was wiped, or when someone has added to an atomic list.
	LastApplied func(context.Context) (*Desired, error)
	// AsUpgrade is what the chart renders for an upgrade, if the desired objects were rendered for an install. Fields
	// that only the install has are initial values, which are not restored after someone has changed them.
	AsUpgrade *Desired
	// Now is the time against which back-offs are checked. The zero value means the current time.
	Now time.Time
}

// skipsCreationDryRuns reports whether this is a real first install. It cannot break anything, so new objects and hooks
// are written without a dry run.
func (o Options) skipsCreationDryRuns() bool {
	return !o.Upgrade && !o.Preview
}
