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

// healthTracker tracks the objects that are not yet known to be healthy, and reports changes in their health. It is not
// safe for concurrent use.
type healthTracker struct {
	checker   *healthChecker
	unhealthy map[manifest.ID]checkResult
	// seen holds every state that an object has been in, so that a crash loop does not count as progress.
	seen         sets.Set[healthState]
	lastProgress time.Time
	// lastPodCheck is the workload whose pods were checked last.
	lastPodCheck manifest.ID
}

type healthState struct {
	id      manifest.ID
	status  health.Status
	message string
}

func newHealthTracker(checker *healthChecker, groups []entryGroup) *healthTracker {
	t := &healthTracker{checker: checker, unhealthy: map[manifest.ID]checkResult{}, seen: sets.New[healthState](), lastProgress: time.Now()}
	for _, group := range groups {
		for _, unread := range group.unreadResults(nil) {
			t.unhealthy[unread.id] = unread
		}
	}
	return t
}

func (t *healthTracker) record(verdict checkResult) {
	state := healthState{verdict.id, verdict.Status, verdict.Message}
	isNew := !t.seen.Has(state)
	if isNew {
		t.seen.Insert(state)
		t.lastProgress = time.Now()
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
		applier.report(newWarning(verdict.id, "not awaited, since its health cannot be judged: %s", t.checker.describe(verdict).Message))
	case verdict.Status == health.Healthy && wasUnhealthy && before.live != nil: // Not if it was healthy from the start.
		applier.report(Event{Object: verdict.id, Message: "ready"})
	case !verdict.passes() && verdict.Message != before.Message:
		t.report(verdict)
	}
}

func (t *healthTracker) report(object checkResult) {
	t.checker.applier.report(Event{Object: object.id, Message: t.checker.describe(object).Message, Waiting: true, Trouble: object.podTrouble != ""})
}

func (t *healthTracker) list() []checkResult {
	return slices.SortedFunc(maps.Values(t.unhealthy), func(a, b checkResult) int { return a.id.Compare(b.id) })
}

// checkPods reports what is wrong with the pods of a few unhealthy workloads. Successive calls go round all the
// workloads.
func (t *healthTracker) checkPods(ctx context.Context) {
	workloads := filter(t.list(), checkResult.hasPodSelector)
	due, done := partition(workloads, func(object checkResult) bool { return object.id.Compare(t.lastPodCheck) > 0 })
	workloads = append(due, done...)
	checked, _ := collectSuccesses(ctx, workloads[:min(len(workloads), workloadsPerPodCheck)], func(object checkResult) (checkResult, error) {
		object.podTrouble = t.checker.applier.findPodTrouble(ctx, object.live)
		return object, ctx.Err()
	})
	for _, object := range checked {
		t.lastPodCheck = object.id
		if object.podTrouble != t.unhealthy[object.id].podTrouble {
			t.unhealthy[object.id] = object
			t.report(object)
		}
	}
}

func (t *healthTracker) findBrokenPods(ctx context.Context) []operation {
	applier := t.checker.applier
	var deletions []operation
	for _, object := range t.list() {
		if object.id.GroupKind() == kindStatefulSet && object.live != nil {
			deletions = append(deletions, applier.newPodDeletions(applier.listBrokenPods(ctx, object.live))...)
		}
	}
	return deletions
}

// waitError builds the error of a failed wait. It diagnoses the first few objects, unless the user has interrupted the run.
func (t *healthTracker) waitError(ctx context.Context, cause error) error {
	applier := t.checker.applier
	failure := &UnhealthyError{Cause: cause}
	allUnread := true
	for i, object := range t.list() {
		object.podTrouble = "" // The diagnosis covers the pods in more detail.
		described := t.checker.describe(object)
		if i < maxDiagnosedObjects && object.live != nil && !errors.Is(cause, context.Canceled) {
			described.Diagnosis = applier.masker().Text(applier.diagnose(ctx, object.live))
		}
		failure.Objects = append(failure.Objects, described)
		allUnread = allUnread && isInconclusive(object.readErr)
	}
	if allUnread {
		return &UnreadError{failure}
	}
	return failure
}
