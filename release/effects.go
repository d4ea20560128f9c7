package release

import (
	"slices"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// Effect is a consequence of a change for one object, such as a restart of its pods. See docs/effects.md.
//
// Its fields include Name (the kind of effect, such as "restarts"), Object, Message, Fix, and Blocking, which is set if
// an apply would be refused because of it.
type Effect = effect.Effect

// effectInput returns the release's objects before and after the changes. An object that does not change appears on
// both sides as the chart has it.
func (r *run) effectInput(proposed proposal, changes []apply.Change) effect.Change {
	c := effect.Change{Namespace: r.store.Namespace, Facts: proposed.rendered.env.Facts}
	changed := map[manifest.ID]bool{}
	for _, change := range changes {
		switch {
		case change.Action == apply.Prune:
			gone := manifest.New(map[string]any{})
			gone.SetGroupVersionKind(change.GroupKind().WithVersion("v1"))
			gone.SetNamespace(change.Namespace)
			gone.SetName(change.Name)
			c.Before = append(c.Before, gone)
		case change.Action == apply.Create && change.After != nil:
			c.After = append(c.After, change.After)
			changed[change.ID] = true
		case (change.Action == apply.Update || change.Action == apply.Replace) && change.Before != nil && change.After != nil:
			c.Before = append(c.Before, change.Before)
			c.After = append(c.After, change.After)
			changed[change.ID] = true
		}
	}
	for _, object := range proposed.rendered.desired.Objects() {
		if !changed[object.ID()] {
			c.Before = append(c.Before, object)
			c.After = append(c.After, object)
		}
	}
	return c
}

// visibleEffects leaves out the effects that are waived, and masks the rest.
func (r *run) visibleEffects(effects []Effect, desired *apply.Desired, options check.Options) []Effect {
	return effect.Masked(withoutWaived(effects, slices.Concat(desired.Objects(), desired.Hooks()), options), r.secrets.Text)
}

func withoutWaived(effects []Effect, objects []*manifest.Object, options check.Options) []Effect {
	if len(effects) == 0 {
		return nil
	}
	waived := options.Waived(objects)
	return slices.DeleteFunc(slices.Clone(effects), func(e Effect) bool { return waived(e.Object, string(e.Name)) })
}

// Effects predicts, with no cluster, the effects of taking the release from one set of objects to another. facts
// describe the cluster after the change, and may be nil. Messages may quote keys of the objects, and are not masked.
func (s Spec) Effects(before, after []*manifest.Object, facts *topology.Facts) []Effect {
	c := effect.Change{Before: before, After: after, Namespace: s.Namespace, Facts: facts, Offline: true}
	effects := effect.Sorted(effect.OnPods(c), effect.OnUpgrade(c, effect.Consent{Recreate: s.Recreate, AllowDelete: s.AllowDelete}))
	return withoutWaived(effects, slices.Concat(before, after), s.checkOptions())
}
