package apply

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/internal/parallel"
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

	// Adopt takes over objects that belong to someone else.
	Adopt bool
	// AllowDelete names objects that may be deleted although data goes with them.
	AllowDelete manifest.Targets
	// Recreate names objects that may be replaced when an immutable field changes.
	Recreate manifest.Targets
	Ignore   []Ignore
	// Leave lists objects whose drift is not repaired this time.
	Leave []manifest.ID
	// LookedUp lists objects that the chart read. It may have left one out only because it exists.
	LookedUp []manifest.ID
	// Now is the time by which back-offs are judged.
	Now time.Time
}

// Plan is everything that an apply will do.
type Plan struct {
	planner *planner

	// steps has one for each desired object, and prunes one for each that has left the chart.
	steps, prunes []*step
	before, after []*step
	resizes       []Change
	// carried holds the entries of earlier hooks.
	carried Inventory
}

// planner is what the rules of one plan share.
type planner struct {
	*Applier
	Options

	began   time.Time
	desired *Desired
	survey  *Survey
	was     map[manifest.ID]Entry
	scaled  sets.Set[scaleTarget]
	// redefined holds the kinds whose CRD the plan writes, and newNamespaces those that it creates.
	redefined     sets.Set[schema.GroupKind]
	newNamespaces sets.Set[string]
	// kept holds the objects that have left the chart and stay, but for Namespaces and CRDs.
	kept []*step

	autoscalersIn parallel.Once[string, []autoscalingv1.HorizontalPodAutoscaler]
	claimsIn      parallel.Once[string, []corev1.PersistentVolumeClaim]
	cascades      cascades
	approximate   atomic.Bool
	// schemaWritten holds the time at which a kind's CRD was changed.
	schemaWritten sync.Map
}

// Plan compares what is desired with the surveyed cluster, and writes nothing. Only objects that have
// changed are read in full and sent for a dry run. The error holds every problem found.
func (a *Applier) Plan(ctx context.Context, desired *Desired, survey *Survey, options Options) (*Plan, error) {
	p := &planner{
		Applier: a, Options: options, began: time.Now(), desired: desired, survey: survey,
		was: survey.inventory.byID(), scaled: scaledByChart(desired),
		redefined: sets.New[schema.GroupKind](), newNamespaces: sets.New[string](),
	}
	if options.Delete {
		p.desired = &Desired{hooks: desired.hooks}
	}
	plan := &Plan{planner: p, before: p.hooksFor(options.Before), after: p.hooksFor(options.After)}
	for _, it := range p.desired.objects {
		plan.steps = append(plan.steps, p.newStep(it))
	}
	plan.prunes, plan.carried = p.leftovers()
	if err := p.refuseEmptyRender(plan.prunes); err != nil {
		return nil, err
	}
	if err := p.look(ctx, slices.Concat(plan.steps, plan.prunes, plan.before, plan.after)); err != nil {
		return nil, a.masked(err)
	}

	// Whether the rest can be judged yet depends on what becomes of Namespaces and CRDs.
	foundations := filter(plan.steps, isFoundation)
	err := each(ctx, foundations, func(s *step) error { return p.examine(ctx, s) })
	p.noteFoundations(slices.Concat(foundations, plan.before))
	err = errors.Join(err,
		each(ctx, filter(plan.steps, func(s *step) bool { return !isFoundation(s) }), func(s *step) error { return p.examine(ctx, s) }),
		each(ctx, slices.Concat(plan.before, plan.after), func(s *step) error { return s.want.problem(p.examineHook(ctx, s)) }),
		p.examinePrunes(ctx, plan.prunes),
		plan.planResizes(ctx),
	)
	if err != nil {
		return nil, a.masked(err)
	}
	if p.Preview && slices.ContainsFunc(plan.steps, func(s *step) bool { return s.Before != nil }) {
		a.learnSecrets(ctx, survey.inventory) // A live object may repeat a value that only a live Secret has.
	}
	plan.restoreAfterHooks()
	return plan, nil
}

func (p *planner) newStep(it *item) *step {
	s := &step{
		Change:   Change{ID: it.id, Source: it.Source},
		resource: it.resource, want: it, object: it.Object,
		was: p.was[it.id], handover: noHandover(),
		lenient: !p.Upgrade || p.Rollback || p.was[it.id].Role == Inherited,
	}
	s.next = Entry{
		ID: it.id, Version: it.GroupVersionKind().Version, Hash: it.hash,
		Ignored: p.ignoredByUser(it.id), Keep: asksToBeKept(it.Object), Run: expiringRun(it),
		Membership: membership(it.Object),
	}
	if !kinds.BuiltIn(it.id.GroupKind()) {
		s.next.Resource = it.resource.Resource
	}
	if s.next.Membership != "" || p.scaled.Has(targetOf(it.id)) && !stopped(it.Object) {
		s.next.Ignored = append(s.next.Ignored, replicasPointer)
	}
	return s
}

func (p *planner) ignoredByUser(id manifest.ID) []string {
	var pointers []string
	for _, ignore := range p.Ignore {
		if ignore.Target.Matches(id) {
			pointers = append(pointers, ignore.Paths...)
		}
	}
	return pointers
}

// look completes the survey with the objects that it did not cover.
func (p *planner) look(ctx context.Context, steps []*step) error {
	wanted := map[scope][]manifest.ID{}
	for _, s := range steps {
		p.survey.want(wanted, s.next)
	}
	err := p.survey.read(ctx, wanted, false)
	for _, s := range steps {
		s.meta = p.survey.live[s.ID]
	}
	return err
}

func (p *planner) noteFoundations(steps []*step) {
	for _, s := range steps {
		switch {
		case s.GroupKind() == kinds.CRD && s.Action != "":
			p.redefined.Insert(kinds.DefinedBy(s.object))
		case s.GroupKind() == kindNamespace && s.meta == nil:
			p.newNamespaces.Insert(s.Name)
		}
	}
}

// Changes lists what the plan does, in the order in which it does it.
func (p *Plan) Changes() []Change {
	var changes []Change
	add := func(steps []*step) {
		for _, s := range steps {
			if s.Action != "" {
				changes = append(changes, s.Change)
			}
		}
	}
	add(p.before)
	for _, stage := range byStage(p.steps) {
		add(stage)
	}
	changes = append(changes, p.resizes...)
	if p.planner.Delete {
		add(p.prunes)
		add(p.after)
	} else {
		add(p.after)
		add(p.prunes)
	}
	return changes
}

// Warnings lists what the plan does other than the chart asked.
func (p *Plan) Warnings() []Event {
	var warnings []Event
	if len(p.Changes()) > 0 {
		warnings = slices.Clone(p.planner.desired.warnings)
	}
	for _, s := range slices.Concat(p.before, p.steps, p.after, p.prunes) {
		warnings = append(warnings, s.warnings...)
	}
	return warnings
}

// Adopts reports whether the plan takes over any object but a foundation, which a first install may find in place.
func (p *Plan) Adopts() bool {
	return slices.ContainsFunc(p.steps, func(s *step) bool { return s.handover.adopt && !isFoundation(s) })
}

// Approximate reports whether a preview had to do without the apiserver's dry run.
func (p *Plan) Approximate() bool {
	return p.planner.approximate.Load()
}

// Inventory is what must be remembered at this moment. Stored before [Applier.Execute], it covers
// whatever an interrupted run leaves behind; stored after, it tells what was done.
func (p *Plan) Inventory() Inventory {
	entries := p.carried.byID()
	for _, s := range slices.Concat(p.before, p.after) {
		if !s.done && !p.planner.Delete {
			entries[s.ID] = Entry{ID: s.ID, Version: s.next.Version, Resource: s.next.Resource, Role: Hooked}
		} else if entries[s.ID].Role == Hooked {
			delete(entries, s.ID)
		}
	}
	for _, s := range p.steps {
		entries[s.ID] = s.entry()
	}
	for _, s := range p.prunes {
		if !s.done {
			entries[s.ID] = s.next
		}
	}
	return sorted(entries)
}
