package operator

import (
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
	current := situation{version: l.options.Version, now: now}
	shapeWanted := false
	for _, key := range slices.Sorted(maps.Keys(l.workers)) {
		release := l.workers[key].standing()
		if release.settled() {
			l.state.Releases[key] = release.rollout
		}
		release.rolledOut = l.state.Releases[key]
		current.releases = append(current.releases, release)
		shapeWanted = shapeWanted || release.needsShape
	}
	l.sensor.shapeWanted.Store(shapeWanted)
	if err := l.inputs.err; err != nil {
		current.failures = append(current.failures, problem{"file", "ReleaseFileBroken", err.Error(), patience})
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

func (a *assignment) standing() standing {
	report := *a.latest.Load()
	return standing{
		report: report, key: a.key, deadline: a.given.spec.Deadline(), blockedBy: a.given.blockedBy,
		current: report.generation == a.given.generation && report.cluster.rendersLike(a.given.cluster, report.needsShape),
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
