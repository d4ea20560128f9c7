package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
)

// leftovers splits the entries that are no longer desired into those to prune and those of hooks, which
// a chart may render only once and still rely on.
func (p *planner) leftovers() (prunes []*step, hooks Inventory) {
	desired := sets.New[manifest.ID]()
	for _, it := range p.desired.objects {
		desired.Insert(it.id)
	}
	isHook := sets.New[manifest.ID]()
	for _, it := range p.desired.hooks {
		isHook.Insert(it.id)
	}
	for _, entry := range p.survey.inventory {
		switch {
		case desired.Has(entry.ID) || entry.Role == Borrowed:
		case entry.Role == Hooked && !p.Delete:
			hooks = append(hooks, entry)
		case isHook.Has(entry.ID) && !p.Delete: // The object has become a hook, and has not left the chart.
			hooks = append(hooks, Entry{ID: entry.ID, Version: entry.Version, Resource: entry.Resource, Role: Hooked, UID: entry.UID})
		default:
			resource, _ := p.resourceFor(entry)
			prunes = append(prunes, &step{Change: Change{ID: entry.ID}, resource: resource, was: entry, next: entry})
		}
	}
	return prunes, hooks
}

// refuseEmptyRender catches the values file that switches a whole chart off by mistake.
func (p *planner) refuseEmptyRender(prunes []*step) error {
	rendered := slices.ContainsFunc(p.desired.objects, func(it *item) bool { return !it.fromCRDs })
	if p.Delete || rendered || !slices.ContainsFunc(prunes, func(s *step) bool { return s.was.Role != Kept }) {
		return nil
	}
	return errors.New("the chart rendered no objects, so everything would be pruned: check its values, or use topoform delete")
}

// examinePrunes leaves Namespaces and CRDs for last, since they must stay for whatever stays in them.
func (p *planner) examinePrunes(ctx context.Context, steps []*step) error {
	examine := func(s *step) error { return p.examinePrune(ctx, s) }
	contents := filter(steps, func(s *step) bool { return !isFoundation(s) })
	err := each(ctx, contents, examine)
	p.kept = filter(contents, func(s *step) bool { return !s.done && s.next.Role == Kept })
	return errors.Join(err, each(ctx, filter(steps, isFoundation), examine))
}

// examinePrune decides what becomes of an object that has left the chart.
func (p *planner) examinePrune(ctx context.Context, s *step) error {
	_, known := p.survey.live[s.ID]
	switch {
	case !known && p.Delete:
		return fmt.Errorf("%s: its API is unavailable", s.ID)
	case !known:
		s.warn("not pruned yet: its API is unavailable")
		s.next.Recheck = true
		return nil
	case s.meta == nil || !p.owns(s.meta, s.was) && !p.inherits(s.meta, s.was):
		s.done = true
		return nil
	case s.meta.DeletionTimestamp != nil:
		// A custom resource that an earlier run gave up on must still go before its controller does.
		if s.done = kinds.BuiltIn(s.GroupKind()) || s.was.Role == Kept; !s.done {
			s.Action, s.next.Hash = Prune, ""
		}
		return nil
	}
	for _, guard := range guards {
		reason, err := guard(ctx, p, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.ID, err)
		}
		if reason != "" {
			s.next.Role, s.next.Hash, s.next.Recheck, s.next.Withheld = Kept, "", false, nil
			if s.was.Role != Kept || p.Delete || p.AllowDelete.Matches(s.ID) {
				s.Action, s.Note = Keep, reason
			}
			if s.was.Role == Inherited {
				s.next.UID = s.meta.UID
			}
			return nil
		}
	}
	s.Action, s.next.Hash = Prune, ""
	if s.next.Role == Kept {
		s.next.Role = Applied
	}
	return nil
}

// prune deletes in the reverse of the order of creation. It goes on past a failure, which stays in the
// inventory for next time, but not past a custom resource, whose finalizer may need what comes after.
func (a *Applier) prune(ctx context.Context, steps []*step, wait bool) error {
	for _, s := range steps {
		if s.Action == Keep {
			a.report(warning(s.ID, "kept: %s", s.Note))
		}
	}
	var failures error
	for i, doomed := range slices.Backward(byStage(filter(steps, func(s *step) bool { return s.Action == Prune }))) {
		err := each(ctx, doomed, func(s *step) error {
			err := a.delete(ctx, s, metav1.DeletePropagationBackground)
			if err == nil && wait && stage(i) == stageCustom && len(s.meta.Finalizers) > 0 {
				err = a.awaitDeletion(ctx, s)
			}
			if err != nil {
				return fmt.Errorf("%s: deleting: %w", s.ID, err)
			}
			s.done = true
			a.report(Event{Object: s.ID, Message: "deleted"})
			return nil
		})
		if failures = errors.Join(failures, err); err != nil && stage(i) == stageCustom {
			break
		}
	}
	return failures
}

// pruneHooks deletes what earlier hooks left behind, or what the delete hooks have since made in its place.
func (p *Plan) pruneHooks(ctx context.Context, steps []*step, wait bool) error {
	for _, hook := range slices.Concat(p.before, p.after) {
		if i := slices.IndexFunc(steps, func(s *step) bool { return s.ID == hook.ID }); i >= 0 && hook.meta != nil {
			steps[i].meta = hook.meta
		}
	}
	return p.planner.prune(ctx, steps, wait)
}

// delete removes the very object that was examined, and no namesake made since.
func (a *Applier) delete(ctx context.Context, s *step, propagation metav1.DeletionPropagation) error {
	err := a.metadata(s.resource, s.Namespace).Delete(ctx, s.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &s.meta.UID},
		PropagationPolicy: &propagation,
	})
	if apierrors.IsConflict(err) {
		return nil
	}
	return cluster.IgnoreNotFound(err)
}

func (a *Applier) awaitDeletion(ctx context.Context, s *step) error {
	return a.await(ctx, s, "waiting for its deletion to finish", "", func(live *manifest.Object) bool {
		return live == nil || live.GetUID() != s.meta.UID
	})
}
