package operator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// assess turns the workers' reports into status, Events and metrics. It returns when time alone would change them.
func (l *leader) assess(ctx context.Context, now time.Time) (due time.Time) {
	current := statusInput{version: l.options.Version, now: now}
	shapeWanted := false
	for _, key := range slices.Sorted(maps.Keys(l.workers)) {
		release := l.workers[key].releaseStatus()
		if release.settled() {
			l.state.Releases[key] = release.rollout
		}
		release.rolledOut = l.state.Releases[key]
		current.releases = append(current.releases, release)
		shapeWanted = shapeWanted || release.needsShape
	}
	l.facts.shapeWanted.Store(shapeWanted)
	l.summarize(current.releases)
	if err := l.inputs.err; err != nil {
		broken := problem{"inputs", l.inputs.reason, err.Error(), patience}
		if l.inForce.file == nil {
			broken.patience = 0 // A change of topology could not be followed.
		}
		current.failures = append(current.failures, broken)
	}
	if err := l.seen.err; err != nil && !l.seen.shapeDenied() {
		current.failures = append(current.failures, problem{"facts", "DetectionFailed", err.Error(), patience})
	}

	was := l.state.Status
	l.state.Status, due = current.update(was, l.problems)
	for _, condition := range l.state.Status.Conditions {
		l.announceTransition(ctx, meta.FindStatusCondition(was.Conditions, condition.Type), condition)
	}
	l.monitor.show(l.state, current.releases, slices.Collect(maps.Keys(l.orphans)))
	return due
}

// summarize notes what [Status] shows. Unlike a condition, that does not wait for a failure to last.
func (l *leader) summarize(releases []releaseStatus) {
	state := l.state
	state.InputsError = ""
	if l.inputs.err != nil {
		state.InputsError = shorten(l.inputs.err.Error())
	}
	failures, allDone, allApplied := map[string]string{}, len(releases) > 0, len(releases) > 0
	for _, release := range releases {
		if release.err != nil {
			failures[string(release.key)] = shorten(release.err.Error())
		} else if was, failed := state.Failures[string(release.key)]; failed && !release.seen() {
			failures[string(release.key)] = was // A restart is no cure.
		}
		allDone, allApplied = allDone && release.done(), allApplied && release.loaded && (release.applied || release.suspended)
	}
	state.Failures = failures

	if l.inForce.file != nil {
		state.NextBundle = l.inForce.digest
		if allApplied || state.Bundle == state.NextBundle {
			state.Bundle, state.NextBundle = state.NextBundle, ""
		}
	}
	if allDone || l.inputs.file == nil {
		state.Answered = cmp.Or(l.inputs.request, state.Answered)
	}
}

func (a *assignment) releaseStatus() releaseStatus {
	report := *a.latest.Load()
	loaded := report.generation == a.given.generation
	return releaseStatus{
		report: report, key: a.key, deadline: a.given.spec.Deadline(), blockedBy: a.given.blockedBy,
		loaded: loaded, current: loaded && report.cluster.rendersLike(a.given.cluster, report.needsShape),
	}
}

func (l *leader) announceTransition(ctx context.Context, was *metav1.Condition, now metav1.Condition) {
	if was == nil || was.Status == now.Status {
		return
	}
	message := fmt.Sprintf("%s is %s", now.Type, now.Status)
	if now.Message != "" {
		message += ": " + now.Message
	}
	if now.Reason == asExpected || now.Type == progressing {
		l.announce.normal(ctx, now.Type+string(now.Status), message)
	} else {
		l.announce.warning(ctx, now.Type+string(now.Status), message)
	}
}
