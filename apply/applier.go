package apply

import (
	"context"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// Applier applies one release, once. Its errors and events are masked: they hold no Secret's value.
type Applier struct {
	Cluster *cluster.Client
	API     *cluster.API

	// Name and Namespace are the release's.
	Name, Namespace string
	// Previous is the inventory of the last apply's [Outcome].
	Previous Inventory
	// Ahead is for a preview: the objects that other releases will have written before this one is applied. Their CRDs
	// count as served, and their Namespaces as present.
	Ahead []*manifest.Object
	// Readiness says what healthy means, and what is awaited.
	Readiness Readiness
	// Resizers are chosen by a StatefulSet's [MembershipAnnotation].
	Resizers map[string]Resizer
	// Report, if set, receives progress. It is called from many goroutines.
	Report func(Event)
	// Masker is for a caller that knows of more secrets, or prints objects itself. It may be nil.
	Masker Masker

	vault mask.Vault
	// definitions holds the objects of crds/, which are large, and the same in every render of one run.
	definitions parallel.Once[*manifest.Object, *desiredObject]
}

// Masker hides the values of the Secrets that an [Applier] has met, rendered or live.
type Masker interface {
	// Learn is given objects, of which some may be Secrets. It is called from many goroutines.
	Learn(objects ...*manifest.Object)
	Text(text string) string
	Error(err error) error
}

// Apply brings the cluster from [Applier.Previous] to these objects. Store the outcome's inventory, also beside an
// error. To be safe from a crash as well, store what [Execution.Checkpoint] is given.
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
	return &a.vault
}

func (a *Applier) masked(err error) error {
	if err == nil {
		return nil
	}
	return a.masker().Error(err)
}

// report passes on an Event in our own words. Text from elsewhere goes through reportMasked, which is slower.
func (a *Applier) report(event Event) {
	if a.Report != nil {
		a.Report(event)
	}
}

func (a *Applier) reportMasked(event Event) {
	event.Message = a.masker().Text(event.Message)
	a.report(event)
}
