package apply

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// planner is the input of one plan. Nothing changes it: its methods read the cluster, and return operations.
type planner struct {
	applier *Applier
	owner   owner
	options Options
	desired *Desired
	survey  *Survey
	was     map[manifest.ID]Entry
	// scaled holds the targets of the chart's own autoscalers.
	scaled sets.Set[scaleTarget]
	// pending is what a dry run would have to wait for.
	pending foundations
	// schemaMayBeStale is set for an object whose CRD has just been written.
	schemaMayBeStale bool

	lastApplied func() (*Desired, error)
	reads       *sharedReads
}

// sharedReads are made once for all the objects that need them.
type sharedReads struct {
	autoscalers parallel.Once[string, []autoscalingv1.HorizontalPodAutoscaler]
	claims      parallel.Once[string, []corev1.PersistentVolumeClaim]
	cascades    cascades
}

// foundations are the CRDs that a plan writes, and the Namespaces that it creates.
type foundations struct {
	kinds      sets.Set[schema.GroupKind]
	namespaces sets.Set[string]
}

func foundationsOf(ahead []*manifest.Object, operations []operation) foundations {
	pending := foundations{sets.New[schema.GroupKind](), sets.New[string]()}
	for _, object := range ahead {
		switch object.ID().GroupKind() {
		case kinds.CRD:
			pending.kinds.Insert(kinds.DefinedBy(object))
		case kindNamespace:
			pending.namespaces.Insert(object.GetName())
		}
	}
	for _, op := range operations {
		switch {
		case op.GroupKind() == kinds.CRD && op.Action != "":
			pending.kinds.Insert(kinds.DefinedBy(op.want.Object))
		case op.GroupKind() == kindNamespace && op.meta == nil:
			pending.namespaces.Insert(op.Name)
		}
	}
	return pending
}

func (a *Applier) newPlanner(ctx context.Context, desired *Desired, survey *Survey, options Options) planner {
	if options.Now.IsZero() {
		options.Now = time.Now()
	}
	return planner{
		applier: a, owner: a.owner(), options: options, desired: desired, survey: survey,
		was: survey.inventory.byID(), scaled: scaledByChart(desired), reads: &sharedReads{},
		lastApplied: sync.OnceValues(func() (*Desired, error) {
			if options.LastApplied == nil {
				return nil, nil
			}
			return options.LastApplied(ctx)
		}),
	}
}

// draft is a plan's operations, before they are put in order.
type draft struct {
	// objects has one for each desired object, and leaving one for each that has left the chart.
	objects, leaving     []operation
	before, after, tests []operation
	resizes, brokenPods  []operation
	// oldHooks holds the entries of earlier hooks, which a chart may render only once and still rely on.
	oldHooks Inventory
}

// Plan compares what is desired with the surveyed cluster, and writes nothing. Only objects that have
// changed are read in full and sent for a dry run. The error holds every problem found.
func (a *Applier) Plan(ctx context.Context, desired *Desired, survey *Survey, options Options) (*Plan, error) {
	began := time.Now()
	if options.Delete {
		desired = &Desired{hooks: desired.hooks}
	}
	p := a.newPlanner(ctx, desired, survey, options)
	operations, err := p.draft(ctx)
	if err != nil {
		return nil, a.masked(err)
	}
	if options.Preview && slices.ContainsFunc(operations.objects, func(op operation) bool { return op.Before != nil }) {
		a.learnSecrets(ctx, survey.inventory) // A live object may repeat a value that only a live Secret has.
	}

	plan := &Plan{steps: operations.applySteps(p.options), options: p.options, desired: desired, survey: survey, began: began}
	if options.Delete {
		plan.steps = operations.deleteSteps(p.options)
	}
	plan.intent = operations.intent(options.Delete)
	if len(plan.Changes()) > 0 {
		plan.warnings = slices.Clone(desired.warnings)
	}
	for _, op := range slices.Concat(operations.before, operations.objects, operations.after, operations.leaving) {
		plan.warnings = append(plan.warnings, op.warnings...)
	}
	for i, warned := range plan.warnings {
		plan.warnings[i].Message = a.masker().Text(warned.Message)
	}
	return plan, nil
}

func (p planner) draft(ctx context.Context) (draft, error) {
	leaving, oldHooks := p.leftovers()
	if p.prunesEverything(leaving) {
		return draft{}, ErrEmptyRender
	}
	tests, err := p.desiredTests()
	if err != nil {
		return draft{}, err
	}
	before, after := p.hooksAt(p.options.Before), p.hooksAt(p.options.After)
	states, err := p.completeSurvey(ctx, slices.Concat(p.desired.objects, before, after, tests),
		slices.Concat(leaving, filter(oldHooks, func(hook Entry) bool { return hook.Restored })))
	if err != nil {
		return draft{}, err
	}

	// Whether the rest can be judged yet depends on what becomes of Namespaces and CRDs.
	first, rest := partition(p.desired.objects, func(want *desiredObject) bool { return isFoundation(want.id) })
	firstOps, firstErr := p.planObjects(ctx, first, states)
	firstHooks, _ := p.planHooks(ctx, p.options.Before, filter(before, func(hook *desiredObject) bool { return isFoundation(hook.id) }), states)
	p.pending = foundationsOf(p.applier.Ahead, slices.Concat(firstOps, firstHooks))

	restOps, restErr := p.planObjects(ctx, rest, states)
	d := draft{objects: slices.Concat(firstOps, restOps), oldHooks: p.identifyRestored(oldHooks, states)}
	var beforeErr, afterErr, testErr, pruneErr, resizeErr error
	d.before, beforeErr = p.planHooks(ctx, p.options.Before, before, states)
	d.after, afterErr = p.planHooks(ctx, p.options.After, after, states)
	d.tests, testErr = p.planHooks(ctx, manifest.Test, tests, states)
	d.leaving, pruneErr = p.planPrunes(ctx, leaving, states)
	d.resizes, resizeErr = p.planResizes(ctx, d.objects)
	d.brokenPods = p.planPodDeletions(d.objects, states)
	d.objects = p.restoreAfterHooks(d.objects, d.before)

	d, predecessorErr := p.removePredecessorsFirst(ctx, d)
	d, refusals := p.putOffOrRefuse(ctx, d)
	return d, errors.Join(firstErr, restErr, refusals, beforeErr, afterErr, testErr, pruneErr, predecessorErr, resizeErr)
}

// completeSurvey adds the objects that the survey did not cover: new ones, hooks, and those that were kept.
func (p planner) completeSurvey(ctx context.Context, desired []*desiredObject, leaving Inventory) (map[manifest.ID]liveState, error) {
	missing := map[manifest.ID]Entry{}
	for _, entry := range leaving {
		missing[entry.ID] = entry
	}
	for _, want := range desired {
		missing[want.id] = entryFor(want)
	}
	maps.DeleteFunc(missing, func(id manifest.ID, _ Entry) bool {
		_, surveyed := p.survey.states[id]
		return surveyed
	})
	states, err := p.applier.readStates(ctx, slices.Collect(maps.Values(missing)), false)
	if err != nil {
		return nil, err
	}
	maps.Copy(states, p.survey.states)
	return states, nil
}

// identifyRestored gives restored hooks their new UIDs, so that their labels need be trusted no longer.
func (p planner) identifyRestored(hooks Inventory, states map[manifest.ID]liveState) Inventory {
	identified := slices.Clone(hooks)
	for i, hook := range identified {
		state := states[hook.ID]
		if !hook.Restored || state.unknown != nil {
			continue
		}
		if state.meta != nil && p.owner.owns(state.meta, hook) {
			identified[i].UID = state.meta.UID
		}
		identified[i].Restored = false
	}
	return identified
}

func (p planner) planPodDeletions(objects []operation, states map[manifest.ID]liveState) []operation {
	var deletions []operation
	for _, op := range objects {
		if !op.writes() { // Otherwise it is not yet known which template is the outdated one.
			deletions = append(deletions, p.applier.podDeletions(states[op.ID].brokenPods)...)
		}
	}
	return deletions
}

// intent returns the entries that hold before any step.
func (d draft) intent(deleting bool) map[manifest.ID]Entry {
	entries := d.oldHooks.byID()
	if !deleting { // The hooks of a delete have no release left to belong to.
		for _, hook := range slices.Concat(d.before, d.after, d.tests) {
			entries[hook.ID] = hookEntry(hook.next)
		}
	}
	for _, op := range slices.Concat(d.objects, d.leaving) {
		entries[op.ID] = op.pendingEntry()
	}
	return entries
}
