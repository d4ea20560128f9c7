package apply

import (
	"slices"
	"time"

	"github.com/topoform/topoform/manifest"
)

// Plan is the ordered list of steps that an apply will run. It is immutable.
type Plan struct {
	steps   []step
	changes []Change
	// pendingEntries is the inventory that covers every object the steps may leave behind, wherever they stop.
	pendingEntries map[manifest.ID]Entry
	warnings       []Event

	// These are the planner's inputs. The executor needs them to repeat a deferred dry run.
	options   Options
	desired   *Desired
	survey    *Survey
	startedAt time.Time
}

// step is work that is done concurrently on several objects. The next step starts once it has succeeded for all of
// them.
type step struct {
	kind       stepKind
	operations []operation
	// event is set for a hook step, and for the wait that precedes the post hooks.
	event manifest.HookEvent
}

type stepKind int

const (
	// stepWrite writes the objects that are not yet written and whose dry run is not deferred.
	stepWrite stepKind = iota
	// stepRetryDryRun repeats the deferred dry runs. A dry run stays deferred if a later step may resolve its
	// rejection.
	stepRetryDryRun
	// stepFinalDryRun repeats the deferred dry runs for the last time. It waits for a webhook or an API that is down.
	stepFinalDryRun
	// stepReplanDeleted plans again the objects that a hook has deleted.
	stepReplanDeleted
	// stepPrepareMigration prepares the pods and claims of StatefulSets that are about to be replaced.
	stepPrepareMigration
	// stepPrepareMembership calls the [Bootstrapper] of each StatefulSet that the next step creates.
	stepPrepareMembership
	stepHooks
	stepDeletePods
	// stepReportWritten calls [Execution.Written].
	stepReportWritten
	stepResize
	stepWait
	// stepDeletePredecessors deletes obsolete objects that block their successors, and waits until they are gone.
	stepDeletePredecessors
	stepPrune
)

// Changes lists what the plan does, in the order of execution.
func (p *Plan) Changes() []Change {
	return slices.Clone(p.changes)
}

// changesOf lists the changes that the steps make. An object may be in several write steps, but is written only once.
func changesOf(steps []step) []Change {
	var changes []Change
	written := map[manifest.ID]bool{}
	for _, s := range steps {
		for _, op := range s.operations {
			switch {
			case op.Action == "":
			case s.kind == stepWrite && !written[op.ID]:
				written[op.ID] = true
				changes = append(changes, op.Change)
			case slices.Contains([]stepKind{stepHooks, stepDeletePods, stepResize, stepDeletePredecessors, stepPrune}, s.kind):
				changes = append(changes, op.Change)
			}
		}
	}
	return changes
}

// Warnings lists the ways in which the plan deviates from the chart.
func (p *Plan) Warnings() []Event {
	return slices.Clone(p.warnings)
}

// Inventory returns the inventory to store before [Applier.Execute]. It covers whatever an interrupted run may leave
// behind.
func (p *Plan) Inventory() Inventory {
	return sortedInventory(p.pendingEntries)
}

// Adopts reports whether the plan adopts any object. Namespaces and CRDs do not count, because they may exist before a
// first install.
func (p *Plan) Adopts() bool {
	return p.anyOperation(func(op operation) bool { return op.adopts && !isPrerequisite(op.ID) })
}

// FindsRunning reports whether any of the chart's objects already exists. Namespaces, CRDs and objects that an earlier
// delete kept do not count.
func (p *Plan) FindsRunning() bool {
	return p.anyOperation(func(op operation) bool {
		return op.want != nil && op.liveMeta != nil && op.Action != RunHook && op.previous.Role != Kept && !isPrerequisite(op.ID)
	})
}

// Approximate reports whether a preview had to compare locally, because it was not allowed to send a dry run.
func (p *Plan) Approximate() bool {
	return p.anyOperation(func(op operation) bool { return op.approximate })
}

// CreatesNamespace reports whether the plan creates the named Namespace.
func (p *Plan) CreatesNamespace(name string) bool {
	return p.anyOperation(func(op operation) bool {
		return op.GroupKind() == kindNamespace && op.Name == name && op.Action == Create
	})
}

func (p *Plan) anyOperation(matches func(operation) bool) bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return slices.ContainsFunc(s.operations, matches) })
}
