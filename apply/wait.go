package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
)

// diagnosed bounds how many unhealthy objects are explained in full.
const diagnosed = 5

var errFailed = errors.New("failed")

// Wait returns once every object of the inventory is healthy. If the context ends first, or a Job
// fails, the error says which objects are not, with their events and last log lines.
func (a *Applier) Wait(ctx context.Context, inventory Inventory) error {
	return a.masked(a.waitFor(ctx, a.newBoard(ctx, inventory, nil)))
}

func (p *Plan) wait(ctx context.Context, execution Execution) error {
	if !execution.Wait {
		return nil
	}
	var desired Inventory
	for _, s := range p.steps {
		desired = append(desired, s.next)
	}
	board := p.planner.newBoard(ctx, desired, filter(p.steps, (*step).writes))
	err := p.planner.waitFor(ctx, board)
	for _, s := range p.steps {
		if health := board.unhealthy[s.ID]; health != nil && health.Failed {
			s.next.Run = "" // A Job that expires after failing has not done its work.
		}
	}
	if errors.Is(err, context.DeadlineExceeded) && len(p.after) > 0 {
		return fmt.Errorf("%w\nThe %s hooks have not run. If these objects need them, pass --wait=false", err, p.planner.After)
	}
	return err
}

func (a *Applier) waitFor(ctx context.Context, board *board) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	group := parallel.NewGroup(-1)
	for _, o := range board.observers(ctx, func(health *Health, id manifest.ID) {
		if health == nil {
			a.report(Event{Object: id, Message: "ready"})
			return
		}
		a.relay(Event{Object: id, Message: health.Message, Waiting: true})
		if id.GroupKind() == kindStatefulSet && health.live != nil {
			a.unstick(ctx, health.live)
		}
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
