package apply

import (
	"context"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// Applier runs one apply of one release. Create a new Applier for each run. Secret values are masked in all its errors
// and events.
type Applier struct {
	Cluster *cluster.Client
	API     *cluster.API

	// Name and Namespace identify the release.
	Name, Namespace string
	// Previous is the inventory of the last apply's [Outcome].
	Previous Inventory
	// Ahead is used when previewing several releases. It holds the objects that other releases will write before this
	// release is applied. The plan treats their CRDs as served and their Namespaces as existing.
	Ahead []*manifest.Object
	// Readiness holds the release's custom health checks, and the objects not to wait for.
	Readiness Readiness
	// Resizers holds the available resizers by name. A StatefulSet selects one with [MembershipAnnotation].
	Resizers map[string]Resizer
	// Report, if set, receives progress. It is called from many goroutines.
	Report func(Event)
	// Masker is optional. Set it to mask additional secrets, or to share the masker with code that prints objects.
	Masker Masker

	defaultMasker mask.Vault
	// preparedCRDs caches the CRDs of the crds/ directory. They are large, and the same in every render of a run.
	preparedCRDs parallel.Once[*manifest.Object, *desiredObject]
}

// Masker hides the values of the rendered and live Secrets that an [Applier] has seen.
type Masker interface {
	// Learn remembers the values of any Secrets among the objects. It is called from many goroutines.
	Learn(objects ...*manifest.Object)
	Text(text string) string
	Error(err error) error
}

// Apply applies the objects, and prunes what [Applier.Previous] lists and the objects no longer include.
//
// Store the outcome's inventory even when Apply returns an error. To survive a crash too, also store the outcomes that
// are passed to [Execution.Checkpoint].
func (a *Applier) Apply(ctx context.Context, objects []*manifest.Object, options Options, execution Execution) (Outcome, error) {
	untouched := Outcome{Inventory: a.Previous}
	desired, err := a.Desire(objects, nil)
	if err != nil {
		return untouched, err
	}
	survey, err := a.Survey(ctx, a.Previous)
	if err != nil {
		return untouched, err
	}
	options.Upgrade = options.Upgrade || len(a.Previous) > 0
	plan, err := a.Plan(ctx, desired, survey, options)
	if err != nil {
		return untouched, err
	}
	if execution.Checkpoint != nil && len(plan.Changes()) > 0 {
		if err := execution.Checkpoint(ctx, Outcome{Inventory: plan.Inventory()}); err != nil {
			return untouched, err
		}
	}
	return a.Execute(ctx, plan, execution)
}

func (a *Applier) owner() owner {
	return owner{namespace: a.Namespace, name: a.Name}
}

func (a *Applier) masker() Masker {
	if a.Masker != nil {
		return a.Masker
	}
	return &a.defaultMasker
}

func (a *Applier) maskError(err error) error {
	if err == nil {
		return nil
	}
	return a.masker().Error(err)
}

// report sends an event without masking it. Use reportMasked, which is slower, if the message quotes an object or an
// error.
func (a *Applier) report(event Event) {
	if a.Report != nil {
		a.Report(event)
	}
}

func (a *Applier) reportMasked(event Event) {
	event.Message = a.masker().Text(event.Message)
	a.report(event)
}
