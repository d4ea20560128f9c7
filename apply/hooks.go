package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
)

// runsAtAll tells a hook that an apply or a delete runs from a test.
func runsAtAll(hook *manifest.Object) bool {
	return slices.ContainsFunc([]manifest.HookEvent{
		manifest.PreInstall, manifest.PostInstall, manifest.PreUpgrade, manifest.PostUpgrade,
		manifest.PreRollback, manifest.PostRollback, manifest.PreDelete, manifest.PostDelete,
	}, hook.RunsAt)
}

// hooksFor lists an event's hooks in Helm's order: by weight, then name, then as rendered.
func (p *planner) hooksFor(event manifest.HookEvent) []*step {
	var hooks []*step
	for _, it := range p.desired.hooks {
		if it.RunsAt(event) {
			s := p.newStep(it)
			s.Action, s.Note, s.lenient = RunHook, string(event), true
			hooks = append(hooks, s)
		}
	}
	slices.SortStableFunc(hooks, func(a, b *step) int {
		return cmp.Or(cmp.Compare(a.object.HookWeight(), b.object.HookWeight()), cmp.Compare(a.Name, b.Name))
	})
	return hooks
}

// examineHook makes sure that a hook is valid, and would cost no data and displace nothing of a stranger's.
func (p *planner) examineHook(ctx context.Context, s *step) error {
	if live := s.meta; live != nil && !p.owns(live, s.was) && !p.Adopt {
		// Helm marks no owner on a hook's object, and leaves it behind.
		if leftByHelm := live.Annotations[manifest.HookAnnotation] != "" && p.otherRelease(live) == ""; !leftByHelm {
			return fmt.Errorf("exists and belongs to %s: pass --adopt to take it over", p.owner(live))
		}
	}
	if s.meta != nil && s.GroupKind() == kinds.CRD {
		var err error
		if s.live, err = p.get(ctx, s.resource, s.ID); err == nil {
			err = guardCRD(ctx, p, s)
		}
		if s.live = nil; errors.Is(err, errDecided) {
			return nil
		} else if cluster.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if !p.Upgrade || s.resource.Resource == "" || p.redefined.Has(s.GroupKind()) || p.newNamespaces.Has(s.Namespace) {
		return nil
	}
	if err := p.checkCreation(ctx, s); !premature(err) {
		return err
	}
	return nil
}

// restoreAfterHooks creates anew each object that an earlier hook of the same name displaces.
func (p *Plan) restoreAfterHooks() {
	for _, s := range p.steps {
		if slices.ContainsFunc(p.before, func(hook *step) bool { return hook.ID == s.ID }) && !kinds.HoldsData(s.GroupKind()) {
			s.Action, s.Note, s.meta, s.live, s.object = Create, "after the hook of the same name", nil, nil, s.want.Object
			s.Before, s.After = nil, s.object
		}
	}
}

// runHooks runs an event's hooks one after another. They are cleaned up only once all have run, since
// one may be the service account of the next.
func (p *planner) runHooks(ctx context.Context, event manifest.HookEvent, hooks []*step, execution Execution) error {
	if len(hooks) == 0 {
		return nil
	}
	hooks = filter(hooks, func(hook *step) bool { return hook.Action == RunHook })
	for i, hook := range hooks {
		if err := p.runHook(ctx, hook, event); err != nil {
			err = hook.want.problem(fmt.Errorf("%s hook: %w", event, err))
			if errors.Is(ctx.Err(), context.Canceled) {
				return err // It may yet succeed, and the next run replaces it.
			}
			// As in Helm, a hook that is out of time has failed.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnosisTime)
			defer cancel()
			return errors.Join(err, p.cleanUp(ctx, hooks[i:i+1], manifest.HookFailed), p.cleanUp(ctx, hooks[:i], manifest.HookSucceeded))
		}
		p.report(Event{Object: hook.ID, Message: string(event) + " hook succeeded"})
	}
	if err := p.cleanUp(ctx, hooks, manifest.HookSucceeded); err != nil || execution.HooksRan == nil {
		return err
	}
	return execution.HooksRan(ctx, event)
}

func (p *planner) runHook(ctx context.Context, s *step, event manifest.HookEvent) error {
	work := s.GroupKind() == kindJob || s.GroupKind() == kindPod
	if err := p.resolve(ctx, s); err != nil {
		return err
	}
	// An earlier hook may have made or removed the object since the plan.
	live, err := p.metadata(s.resource, s.Namespace).Get(ctx, s.Name, metav1.GetOptions{})
	if cluster.IgnoreNotFound(err) != nil {
		return err
	}
	// Work is done again only by a new object. Where Helm would fail on the old one, it is replaced too.
	run := *s
	run.meta, run.Action = live, Update
	if live != nil && !kinds.HoldsData(s.GroupKind()) && (work || s.object.DeletedAt(manifest.BeforeHookCreation)) {
		run.Action = Replace
		// A hook has as long as a run does. One that hangs must not hold up its own cure.
		if deadline, limited := ctx.Deadline(); limited {
			run.patience = live.CreationTimestamp.Add(deadline.Sub(p.began))
		}
	}
	if s.meta, err = p.write(ctx, &run); err != nil || !work {
		return err
	}

	// Watching from the write on shows the outcome even of a Job that deletes itself at once.
	var last *manifest.Object
	var failure error
	err = p.await(ctx, s, "waiting for the hook to finish", s.meta.ResourceVersion, func(live *manifest.Object) (finished bool) {
		if live == nil {
			// A hook that cleans up may remove itself too. One that prepares a change has to be seen to succeed.
			if failure = errors.New("it was deleted before it finished"); event != p.Before || p.Delete {
				p.report(warning(s.ID, "%v", failure))
				failure = nil
			}
			return true
		}
		last = live
		finished, failure = outcomeOf(live)
		return finished
	})
	if err = cmp.Or(err, failure); err != nil {
		return fmt.Errorf("%w%s", err, p.diagnose(ctx, cmp.Or(last, s.object)))
	}
	if last != nil && s.object.LogsSuccess() {
		p.relay(Event{Object: s.ID, Message: "its log:" + p.logsOf(ctx, last)})
	}
	return nil
}

func outcomeOf(work *manifest.Object) (finished bool, failure error) {
	if failed := condition(work, "Failed"); failed != nil {
		return true, fmt.Errorf("failed: %v", cmp.Or(failed["message"], failed["reason"]))
	}
	if work.Text("status", "phase") == "Failed" {
		return true, errors.New("failed")
	}
	return condition(work, "Complete") != nil || work.Text("status", "phase") == "Succeeded", nil
}

// cleanUp deletes the hooks whose policy names the moment, but none that holds data.
func (p *planner) cleanUp(ctx context.Context, hooks []*step, moment manifest.HookDeletion) error {
	for _, s := range slices.Backward(hooks) {
		if s.meta == nil || !s.object.DeletedAt(moment) || kinds.HoldsData(s.GroupKind()) && !p.AllowDelete.Matches(s.ID) {
			continue
		}
		if err := p.delete(ctx, s, metav1.DeletePropagationBackground); err != nil {
			return s.want.problem(err)
		}
		s.done = true
	}
	return nil
}
