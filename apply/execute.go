package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
)

// Execution says how a plan is carried out.
type Execution struct {
	// Wait holds back the later hooks and the prune until every object is healthy.
	Wait bool
	// HooksRan, if set, is called when an event's hooks have succeeded, so that a later run can skip them.
	HooksRan func(context.Context, manifest.HookEvent) error
	// Written, if set, is called once the objects are written, before any resize or wait.
	Written func(Inventory)
}

// Execute carries out a plan, until the context ends. Nothing is pruned unless all else has succeeded.
// Store [Plan.Inventory] before it, and again after it, whether or not it fails.
func (a *Applier) Execute(ctx context.Context, plan *Plan, execution Execution) error {
	p := plan.planner
	for _, warned := range plan.Warnings() {
		a.relay(warned)
	}
	for _, s := range plan.steps {
		s.warnings = nil
	}

	// Hooks may need a Namespace, and Helm gives them the crds/ folder.
	early := filter(plan.steps, func(s *step) bool {
		return isFoundation(s) && (len(plan.before) == 0 || s.want.fromCRDs || s.GroupKind() == kindNamespace)
	})
	foundations := func() error { return p.writeAll(ctx, early) }
	before := func() error { return p.runHooks(ctx, p.Before, plan.before, execution) }
	objects := func() error {
		err := p.writeStages(ctx, plan.steps)
		if err == nil && execution.Written != nil {
			execution.Written(plan.Inventory())
		}
		return err
	}
	resize := func() error { return p.resize(ctx, plan.steps, execution) }
	health := func() error { return plan.wait(ctx, execution) }
	after := func() error { return p.runHooks(ctx, p.After, plan.after, execution) }
	hooked := func(s *step) bool { return s.was.Role == Hooked }
	prune := func() error {
		return a.prune(ctx, slices.DeleteFunc(slices.Clone(plan.prunes), hooked), execution.Wait)
	}
	pruneHooks := func() error { return plan.pruneHooks(ctx, filter(plan.prunes, hooked), execution.Wait) }

	phases := []func() error{foundations, before, objects, resize, health, after, prune}
	if p.Delete {
		phases = []func() error{before, prune, after, pruneHooks}
	}
	for _, phase := range phases {
		if err := phase(); err != nil {
			return a.masked(err)
		}
	}
	return nil
}

func (p *planner) writeStages(ctx context.Context, steps []*step) error {
	stages := byStage(steps)
	if err := p.writeAll(ctx, stages[stageFoundations]); err != nil {
		return err
	}
	if err := p.examineDeferred(ctx, steps); err != nil {
		return err
	}
	// Pods get their new labels before a Service selects by them.
	migrating := filter(steps, func(s *step) bool { return s.next.Replacing != nil && s.next.Replacing.Orphans })
	if err := each(ctx, migrating, func(s *step) error { return s.want.problem(p.prepareMigration(ctx, s)) }); err != nil {
		return err
	}
	for _, stage := range stages[stageFoundations+1:] {
		if err := p.writeAll(ctx, stage); err != nil {
			return err
		}
	}
	return nil
}

// examineDeferred gives the dry run to objects that needed their Namespace or CRD for it, before
// anything else is written.
func (p *planner) examineDeferred(ctx context.Context, steps []*step) error {
	redefined, newNamespaces := p.redefined, p.newNamespaces
	p.redefined, p.newNamespaces = sets.New[schema.GroupKind](), sets.New[string]()
	deferred := filter(steps, func(s *step) bool {
		return p.Upgrade && s.deferred && (redefined.Has(s.GroupKind()) || newNamespaces.Has(s.Namespace))
	})
	return each(ctx, deferred, func(s *step) error {
		return s.want.problem(p.persist(ctx, s, func() (err error) {
			s.deferred = false
			if s.live != nil {
				return p.compare(ctx, s)
			}
			_, err = p.dryRun(ctx, s)
			return err
		}))
	})
}

func (p *planner) writeAll(ctx context.Context, steps []*step) error {
	pending := filter(steps, func(s *step) bool { return !s.done && (s.writes() || s.refusal != "") })
	return each(ctx, pending, func(s *step) error {
		if s.writes() {
			if _, err := p.write(ctx, s); err != nil {
				return s.want.problem(err)
			}
			p.report(Event{Object: s.ID, Message: s.outcome()})
		}
		if s.refusal != "" {
			p.recordRefusal(ctx, s)
		}
		s.done = true
		return nil
	})
}

// write carries out one step, and returns the metadata of the result.
func (p *planner) write(ctx context.Context, s *step) (*metav1.PartialObjectMetadata, error) {
	if err := p.makeRoom(ctx, s); err != nil {
		return nil, err
	}
	var answer []byte
	err := p.persist(ctx, s, func() (err error) {
		if err = p.resolve(ctx, s); err != nil {
			return err
		}
		if err = p.handOver(ctx, s); err != nil {
			return err
		}
		answer, err = p.send(ctx, s, false)
		return err
	})
	for _, warned := range s.warnings {
		p.relay(warned)
	}
	if err != nil {
		return nil, explain(err)
	}
	written := &metav1.PartialObjectMetadata{}
	if err := json.Unmarshal(answer, written); err != nil {
		return nil, err
	}
	if s.GroupKind() == kinds.CRD && s.Action == Update {
		p.schemaWritten.Store(kinds.DefinedBy(s.object), time.Now())
	}
	s.settle(written, p.manager())
	return written, nil
}

// resolve finds the resource of an object whose API was unavailable when it was planned.
func (p *planner) resolve(ctx context.Context, s *step) error {
	if s.resource.Resource != "" {
		return nil
	}
	api, err := p.Cluster.Discover(ctx)
	if err != nil {
		return err
	}
	if s.resource, _ = api.Resource(s.object.GroupVersionKind()); s.resource.Resource == "" {
		return apierrors.NewServiceUnavailable("its API is unavailable")
	}
	return nil
}

// persist repeats an attempt for as long as it fails on something that is still coming up, such as the
// chart's own webhook. A denial is final.
func (p *planner) persist(ctx context.Context, s *step, attempt func() error) error {
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: 2 * time.Second}
	var last error
	for {
		err := attempt()
		if ctx.Err() != nil && err != nil && last != nil {
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		}
		stale := says(err, undeclared, ": unknown field") && p.schemaMayBeStale(s)
		if !unreachable(err) && !lacksServiceAccount(err) && !unserved(err) && !stale {
			return err
		}
		if last = err; unreachable(err) || backoff.Duration > pollInterval {
			p.relay(Event{Object: s.ID, Message: "retrying: " + err.Error(), Waiting: true})
		}
		parallel.Sleep(ctx, backoff.Step())
	}
}

func (s *step) outcome() string {
	outcome := map[Action]string{Create: "created", Update: "changed", Replace: "replaced"}[s.Action]
	if s.Note == "" {
		return outcome
	}
	return outcome + " (" + s.Note + ")"
}
