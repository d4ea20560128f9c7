package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/topoform/topoform/manifest"
)

// diagnosed bounds how many unhealthy objects are explained in full.
const diagnosed = 5

var errFailed = errors.New("failed")

// Wait returns once every object of the inventory is healthy. If the context ends first, or a Job
// fails, the error says which objects are not, with their events and last log lines.
func (a *Applier) Wait(ctx context.Context, inventory Inventory) error {
	return a.masked(a.waitFor(ctx, withoutCRDs(inventory)))
}

func (a *Applier) waitFor(ctx context.Context, inventory Inventory) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	board := a.newBoard(inventory)
	var group errgroup.Group
	for _, o := range board.observers(ctx, func(health *Health, id manifest.ID) {
		if health == nil {
			a.report(Event{Object: id, Message: "ready"})
			return
		}
		a.relay(Event{Object: id, Message: health.Message, Waiting: true})
		if health.Failed && id.GroupKind() == kindJob { // Anything else may yet recover.
			stop(errFailed)
		}
	}) {
		group.Go(func() error {
			err := o.run(ctx, "")
			if err != nil {
				stop(err)
			}
			return err
		})
	}
	if group.Wait() == nil {
		return nil
	}

	cause := context.Cause(ctx)
	var report strings.Builder
	for i, health := range board.list() {
		fmt.Fprintf(&report, "\n%s: %s", health.ID, health.Message)
		if i < diagnosed && health.live != nil && !errors.Is(cause, context.Canceled) {
			report.WriteString(a.diagnose(ctx, health.live))
		}
	}
	return fmt.Errorf("waiting for the release to be healthy: %w%s", cause, report.String())
}
