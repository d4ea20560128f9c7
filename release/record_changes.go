package release

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// Record is the action of a change that goes only into the release's record: a chart's version, its tests, what
// healthy means, or a hook that is stored to run at a later event.
const Record apply.Action = "record"

// recordChanges tells of such changes where no object changes, so that the apply does not seem to do nothing.
func (r *run) recordChanges(ctx context.Context, next record, desired *apply.Desired, plan *apply.Plan) []apply.Change {
	planned := plan.Changes()
	if !r.saved.hasRevision() || slices.ContainsFunc(planned, func(change apply.Change) bool { return change.Action != apply.RunHook }) {
		return nil
	}
	var changes []apply.Change
	was, is := r.saved.current(), next.current()
	itself := apply.Change{ID: manifest.ID{Kind: "Release", Namespace: r.store.Namespace, Name: r.store.Name}, Action: Record}
	switch {
	case was.chartVersion() != is.chartVersion():
		itself.Note = fmt.Sprintf("the chart goes from %s to %s, and no object changes", was.chartVersion(), is.chartVersion())
	case was.Digest == is.Digest && was.Tests != "" && was.Tests != testDigest(desired):
		itself.Note = "its tests change, and no object does"
	case !sameReadiness(next.Readiness, r.saved.Readiness):
		itself.Note = "its healthCheckExprs or noWait change, and no object does"
	}
	if itself.Note != "" {
		changes = append(changes, itself)
	}
	if was.Digest == is.Digest {
		return changes
	}
	last, _ := r.lastApplied(ctx)
	if last == nil {
		return changes
	}
	runsNow := func(change apply.Change) bool {
		return slices.ContainsFunc(planned, func(hook apply.Change) bool { return hook.ID == change.ID })
	}
	return append(changes, slices.DeleteFunc(changedHooks(last.Hooks(), desired.Hooks()), runsNow)...)
}

func changedHooks(before, after []*manifest.Object) []apply.Change {
	find := func(hooks []*manifest.Object, like *manifest.Object) *manifest.Object {
		if i := slices.IndexFunc(hooks, func(hook *manifest.Object) bool { return hook.ID() == like.ID() }); i >= 0 {
			return hooks[i]
		}
		return nil
	}
	var changes []apply.Change
	for _, hook := range after {
		if old := find(before, hook); old == nil || !reflect.DeepEqual(old.Object, hook.Object) {
			changes = append(changes, apply.Change{
				ID: hook.ID(), Action: Record, Source: hook.Source, Before: old, After: hook,
				Note: "stored, to run at " + hook.Annotation(manifest.HookAnnotation),
			})
		}
	}
	for _, old := range before {
		if find(after, old) == nil {
			changes = append(changes, apply.Change{ID: old.ID(), Action: Record, Note: "the hook has left the chart"})
		}
	}
	return changes
}

func (r Revision) chartVersion() string {
	if r.AppVersion == "" {
		return r.Chart
	}
	return fmt.Sprintf("%s (app %s)", r.Chart, r.AppVersion)
}
