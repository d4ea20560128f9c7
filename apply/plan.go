package apply

import (
	"maps"
	"slices"
	"time"

	"github.com/topoform/topoform/manifest"
)

// Plan is everything that an apply will do, as steps in order. It never changes once it is made.
type Plan struct {
	steps []step
	// intent covers whatever the steps could leave behind, wherever they stop.
	intent   map[manifest.ID]Entry
	warnings []Event

	// These let a dry run that was put off be taken as the others were.
	options Options
	desired *Desired
	survey  *Survey
	began   time.Time
}

// step is work on several objects at once. The next step begins when it has succeeded for all of them.
type step struct {
	kind       stepKind
	operations []operation
	// event is set for hooks, and for a wait that holds some back.
	event manifest.HookEvent
}

type stepKind int

const (
	// stepWrite writes those of its objects whose verdict is not open.
	stepWrite stepKind = iota
	// stepDryRun takes again the verdicts that were put off. One may stay open, if a later step could yet lift it.
	stepDryRun
	// stepLastDryRun lets none stay open, and waits for a webhook or an API that is down.
	stepLastDryRun
	// stepFindDeleted plans anew the objects that a hook has deleted.
	stepFindDeleted
	// stepMigrate readies the pods and claims of StatefulSets that are about to be replaced.
	stepMigrate
	// stepFound tells each [Founder] of the StatefulSets that the next step creates.
	stepFound
	stepHooks
	stepDeletePods
	// stepReportWritten calls [Execution.Written].
	stepReportWritten
	stepResize
	stepWait
	// stepRemove deletes objects that stand in their successors' way, and waits until they are gone.
	stepRemove
	stepPrune
)

// Changes lists what the plan does, in the order in which it does it.
func (p *Plan) Changes() []Change {
	var changes []Change
	written := map[manifest.ID]bool{}
	for _, s := range p.steps {
		for _, op := range s.operations {
			switch {
			case op.Action == "":
			case s.kind == stepWrite && !written[op.ID]:
				written[op.ID] = true
				changes = append(changes, op.Change)
			case slices.Contains([]stepKind{stepHooks, stepDeletePods, stepResize, stepRemove, stepPrune}, s.kind):
				changes = append(changes, op.Change)
			}
		}
	}
	return changes
}

// Warnings lists what the plan does other than the chart asked.
func (p *Plan) Warnings() []Event {
	return slices.Clone(p.warnings)
}

// Inventory is what to store before [Applier.Execute]. It covers whatever an interrupted run leaves behind.
func (p *Plan) Inventory() Inventory {
	return sorted(maps.Clone(p.intent))
}

// Adopts reports whether the plan takes over any object but a foundation, which a first install may find in place.
func (p *Plan) Adopts() bool {
	return p.has(func(op operation) bool { return op.adopts && !isFoundation(op.ID) })
}

// FindsRunning reports whether any of the chart's objects exists already, but for foundations and for what a delete has kept.
func (p *Plan) FindsRunning() bool {
	return p.has(func(op operation) bool {
		return op.want != nil && op.meta != nil && op.Action != RunHook && op.was.Role != Kept && !isFoundation(op.ID)
	})
}

// Approximate reports whether a preview had to do without the apiserver's dry run.
func (p *Plan) Approximate() bool {
	return p.has(func(op operation) bool { return op.approximate })
}

// CreatesNamespace reports whether the plan makes the namespace.
func (p *Plan) CreatesNamespace(name string) bool {
	return p.has(func(op operation) bool {
		return op.GroupKind() == kindNamespace && op.Name == name && op.Action == Create
	})
}

func (p *Plan) has(matches func(operation) bool) bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return slices.ContainsFunc(s.operations, matches) })
}
