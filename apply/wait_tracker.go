package apply

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/apply/internal/health"
	"github.com/topoform/topoform/manifest"
)

// healthTracker holds the objects that are not known to be healthy, and reports each change. Only the wait's own
// goroutine uses it.
type healthTracker struct {
	checker   *healthChecker
	unhealthy map[manifest.ID]checked
	// seen holds each state that an object has been in, so that going round in a circle is no progress.
	seen       sets.Set[objectState]
	progressed time.Time
	// lookedAt is the last workload whose pods were looked at.
	lookedAt manifest.ID
}

type objectState struct {
	id      manifest.ID
	status  health.Status
	message string
}

func newHealthTracker(checker *healthChecker, groups []entryGroup) *healthTracker {
	t := &healthTracker{checker: checker, unhealthy: map[manifest.ID]checked{}, seen: sets.New[objectState](), progressed: time.Now()}
	for _, group := range groups {
		for _, unread := range group.unread(nil) {
			t.unhealthy[unread.id] = unread
		}
	}
	return t
}

func (t *healthTracker) note(verdict checked) {
	state := objectState{verdict.id, verdict.Status, verdict.Message}
	isNew := !t.seen.Has(state)
	if isNew {
		t.seen.Insert(state)
		t.progressed = time.Now()
	}
	before, wasUnhealthy := t.unhealthy[verdict.id]
	if verdict.passes() {
		delete(t.unhealthy, verdict.id)
	} else {
		verdict.podTrouble = before.podTrouble
		t.unhealthy[verdict.id] = verdict
	}

	switch applier := t.checker.applier; {
	case verdict.Status == health.Unknown && isNew:
		applier.report(warning(verdict.id, "not awaited, since its health cannot be judged: %s", t.checker.describe(verdict).Message))
	case verdict.Status == health.Healthy && wasUnhealthy && before.live != nil: // One that was healthy from the start is no news.
		applier.report(Event{Object: verdict.id, Message: "ready"})
	case !verdict.passes() && verdict.Message != before.Message:
		t.report(verdict)
	}
}

func (t *healthTracker) report(object checked) {
	t.checker.applier.report(Event{Object: object.id, Message: t.checker.describe(object).Message, Waiting: true, Trouble: object.podTrouble != ""})
}

func (t *healthTracker) list() []checked {
	return slices.SortedFunc(maps.Values(t.unhealthy), func(a, b checked) int { return a.id.Compare(b.id) })
}

// lookAtPods reports why the pods of a few workloads do not run. They take turns.
func (t *healthTracker) lookAtPods(ctx context.Context) {
	workloads := filter(t.list(), func(object checked) bool { return object.live != nil && object.live.Field("spec", "selector") != nil })
	due, done := partition(workloads, func(object checked) bool { return object.id.Compare(t.lookedAt) > 0 })
	workloads = append(due, done...)
	looked, _ := collect(ctx, workloads[:min(len(workloads), watchedWorkloads)], func(object checked) (checked, error) {
		object.podTrouble = t.checker.applier.podTrouble(ctx, object.live)
		return object, ctx.Err()
	})
	for _, object := range looked {
		t.lookedAt = object.id
		if object.podTrouble != t.unhealthy[object.id].podTrouble {
			t.unhealthy[object.id] = object
			t.report(object)
		}
	}
}

func (t *healthTracker) brokenPods(ctx context.Context) []operation {
	var deletions []operation
	for _, object := range t.list() {
		if applier := t.checker.applier; object.id.GroupKind() == kindStatefulSet && object.live != nil {
			deletions = append(deletions, applier.podDeletions(applier.brokenPodsOf(ctx, object.live))...)
		}
	}
	return deletions
}

// failure explains the first few objects in full, unless the user has interrupted.
func (t *healthTracker) failure(ctx context.Context, cause error) error {
	failure := &UnhealthyError{Cause: cause}
	for i, object := range t.list() {
		object.podTrouble = "" // The diagnosis has it, and more.
		described := t.checker.describe(object)
		if applier := t.checker.applier; i < diagnosed && object.live != nil && !errors.Is(cause, context.Canceled) {
			described.Diagnosis = applier.masker().Text(applier.diagnose(ctx, object.live))
		}
		failure.Objects = append(failure.Objects, described)
	}
	if !slices.ContainsFunc(t.list(), func(object checked) bool { return !saysNothing(object.readErr) }) {
		return &UnreadError{failure}
	}
	return failure
}
