package release

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// Record is the action of a change that is written only to the release's record: a change of the chart's version, of
// its tests, of the health checks, or of a hook that is stored to run at a later event.
const Record apply.Action = "record"

// recordChanges lists the changes with the action [Record]. It lists them only if no object changes, so that an apply
// which writes the record does not seem to do nothing.
func (r *run) recordChanges(ctx context.Context, next record, desired *apply.Desired, plan *apply.Plan) []apply.Change {
	planned := plan.Changes()
	if !r.saved.hasRevision() || slices.ContainsFunc(planned, func(change apply.Change) bool { return change.Action != apply.RunHook }) {
		return nil
	}
	var changes []apply.Change
	before, after := r.saved.current(), next.current()
	release := apply.Change{ID: manifest.ID{Kind: "Release", Namespace: r.store.Namespace, Name: r.store.Name}, Action: Record}
	switch {
	case before.chartVersion() != after.chartVersion():
		release.Note = fmt.Sprintf("the chart goes from %s to %s, and no object changes", before.chartVersion(), after.chartVersion())
	case before.Digest == after.Digest && before.Tests != "" && before.Tests != testDigest(desired):
		release.Note = "its tests change, and no object does"
	case !sameReadiness(next.Readiness, r.saved.Readiness):
		release.Note = "its healthCheckExprs or noWait change, and no object does"
	}
	if release.Note != "" {
		changes = append(changes, release)
	}
	if before.Digest == after.Digest {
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
