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

// planner holds the inputs of one plan. It is passed by value. Its methods read the cluster and return operations.
type planner struct {
	applier  *Applier
	owner    owner
	options  Options
	desired  *Desired
	survey   *Survey
	previous map[manifest.ID]Entry
	// autoscaled holds the targets of the chart's own autoscalers.
	autoscaled sets.Set[scaleTarget]
	// pending holds the prerequisites that are not written yet. Dry runs that need one of them are deferred.
	pending prerequisites
	// schemaMayBeStale is set when planning an object whose CRD has just been updated.
	schemaMayBeStale bool

	lastApplied func() (*Desired, error)
	reads       *sharedReads
}

// sharedReads caches the requests that several objects of one plan need.
type sharedReads struct {
	autoscalers parallel.Once[string, []autoscalingv1.HorizontalPodAutoscaler]
	claims      parallel.Once[string, []corev1.PersistentVolumeClaim]
	cascades    cascadeCache
}

// prerequisites holds the kinds whose CRDs a plan writes, and the Namespaces that it creates.
type prerequisites struct {
	kinds      sets.Set[schema.GroupKind]
	namespaces sets.Set[string]
}

func pendingPrerequisites(ahead []*manifest.Object, operations []operation) prerequisites {
	pending := prerequisites{sets.New[schema.GroupKind](), sets.New[string]()}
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
		case op.GroupKind() == kindNamespace && op.liveMeta == nil:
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
		previous: survey.inventory.byID(), autoscaled: chartAutoscalerTargets(desired), reads: &sharedReads{},
		lastApplied: sync.OnceValues(func() (*Desired, error) {
			if options.LastApplied == nil {
				return nil, nil
			}
			return options.LastApplied(ctx)
		}),
	}
}

// draft holds a plan's operations before they are ordered into steps.
type draft struct {
	// objects has an operation for each desired object, and obsolete for each object that has left the chart.
	objects, obsolete          []operation
	preHooks, postHooks, tests []operation
	resizes, brokenPods        []operation
	// oldHooks holds the entries of earlier hooks. They are not pruned, because a chart may render a hook once and rely
	// on it later.
	oldHooks Inventory
}

// Plan compares the desired objects with the surveyed cluster. It writes nothing. Only objects that may have changed are
// read in full and sent for a dry run. The error lists every problem that was found.
func (a *Applier) Plan(ctx context.Context, desired *Desired, survey *Survey, options Options) (*Plan, error) {
	startedAt := time.Now()
	if options.Delete {
		desired = &Desired{hooks: desired.hooks}
	}
	p := a.newPlanner(ctx, desired, survey, options)
	d, err := p.buildDraft(ctx)
	if err != nil {
		return nil, a.maskError(err)
	}
	if options.Preview && slices.ContainsFunc(d.objects, func(op operation) bool { return op.Before != nil }) {
		a.learnSecrets(ctx, survey.inventory) // The diff shows live objects, which may contain the value of a live Secret.
	}

	plan := &Plan{options: p.options, desired: desired, survey: survey, startedAt: startedAt}
	if options.Delete {
		plan.steps = d.deleteSteps(p.options)
	} else {
		plan.steps = d.applySteps(p.options)
	}
	plan.changes = changesOf(plan.steps)
	plan.pendingEntries = d.pendingEntries(options.Delete)
	if len(plan.changes) > 0 {
		plan.warnings = slices.Clone(desired.warnings)
	}
	for _, op := range slices.Concat(d.preHooks, d.objects, d.postHooks, d.obsolete) {
		plan.warnings = append(plan.warnings, op.warnings...)
	}
	for i, warning := range plan.warnings {
		plan.warnings[i].Message = a.masker().Text(warning.Message)
	}
	return plan, nil
}

// buildDraft plans every object, hook and prune. It continues after a failure, so that the user sees all problems at once.
func (p planner) buildDraft(ctx context.Context) (draft, error) {
	obsolete, oldHooks := p.undesiredEntries()
	if p.prunesEverything(obsolete) {
		return draft{}, ErrEmptyRender
	}
	tests, err := p.desiredTests()
	if err != nil {
		return draft{}, err
	}
	preHooks, postHooks := p.hooksAt(p.options.Before), p.hooksAt(p.options.After)
	restoredHooks := filter(oldHooks, func(hook Entry) bool { return hook.Restored })
	states, err := p.completeSurvey(ctx, slices.Concat(p.desired.objects, preHooks, postHooks, tests), slices.Concat(obsolete, restoredHooks))
	if err != nil {
		return draft{}, err
	}

	// Namespaces and CRDs are planned first, because the dry runs of other objects are deferred if those have to be written.
	isPrerequisiteObject := func(want *desiredObject) bool { return isPrerequisite(want.id) }
	first, rest := partition(p.desired.objects, isPrerequisiteObject)
	firstOps, firstErr := p.planObjects(ctx, first, states)
	firstHooks, _ := p.planHooks(ctx, p.options.Before, filter(preHooks, isPrerequisiteObject), states) // Errors recur below.
	p.pending = pendingPrerequisites(p.applier.Ahead, slices.Concat(firstOps, firstHooks))

	restOps, restErr := p.planObjects(ctx, rest, states)
	d := draft{objects: slices.Concat(firstOps, restOps), oldHooks: p.updateRestoredHookUIDs(oldHooks, states)}
	var preErr, postErr, testErr, pruneErr, resizeErr error
	d.preHooks, preErr = p.planHooks(ctx, p.options.Before, preHooks, states)
	d.postHooks, postErr = p.planHooks(ctx, p.options.After, postHooks, states)
	d.tests, testErr = p.planHooks(ctx, manifest.Test, tests, states)
	d.obsolete, pruneErr = p.planPrunes(ctx, obsolete, states)
	d.resizes, resizeErr = p.planResizes(ctx, d.objects)
	d.brokenPods = p.planPodDeletions(d.objects, states)

	// The remaining phases adjust operations in view of the whole plan.
	d.objects = p.recreateDisplacedByHooks(d.objects, d.preHooks)
	if p.options.skipsCreationDryRuns() {
		d.objects = d.postponeUnusedCRDs()
	}
	d, predecessorErr := p.schedulePredecessors(ctx, d)
	d, rejections := p.reviewDeferrals(ctx, d)
	return d, errors.Join(firstErr, restErr, rejections, preErr, postErr, testErr, pruneErr, predecessorErr, resizeErr)
}

// completeSurvey returns the survey's states, plus those of the objects that it did not cover: new objects, hooks and kept objects.
func (p planner) completeSurvey(ctx context.Context, desired []*desiredObject, undesired Inventory) (map[manifest.ID]liveState, error) {
	missing := map[manifest.ID]Entry{}
	for _, entry := range undesired {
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

// updateRestoredHookUIDs records the new UIDs of hooks that were restored from a backup, so that their labels need no
// longer be trusted.
func (p planner) updateRestoredHookUIDs(hooks Inventory, states map[manifest.ID]liveState) Inventory {
	identified := slices.Clone(hooks)
	for i, hook := range identified {
		state := states[hook.ID]
		if !hook.Restored || state.readErr != nil {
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
		if !op.writes() { // If the StatefulSet changes, its controller has yet to work out which pods are outdated.
			deletions = append(deletions, p.applier.newPodDeletions(states[op.ID].brokenPods)...)
		}
	}
	return deletions
}

// pendingEntries returns the inventory entries to store before the first step.
func (d draft) pendingEntries(deleting bool) map[manifest.ID]Entry {
	entries := d.oldHooks.byID()
	if !deleting { // Delete hooks are not recorded, because the record is deleted with the release.
		for _, hook := range slices.Concat(d.preHooks, d.postHooks, d.tests) {
			entries[hook.ID] = hookEntry(hook.next)
		}
	}
	for _, op := range slices.Concat(d.objects, d.obsolete) {
		entries[op.ID] = op.pendingEntry()
	}
	return entries
}
