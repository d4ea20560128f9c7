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

// updateStatus turns the workers' reports into conditions, Events and metrics. It returns when a grace period next
// ends.
func (l *leader) updateStatus(ctx context.Context, now time.Time) (due time.Time) {
	input := statusInput{version: l.options.Version, now: now}
	topologyWanted := false
	for _, key := range slices.Sorted(maps.Keys(l.workers)) {
		release := l.workers[key].releaseStatus()
		if release.isRolledOut() {
			l.state.Releases[key] = release.rollout
		}
		release.lastHealthy = l.state.Releases[key]
		input.releases = append(input.releases, release)
		topologyWanted = topologyWanted || release.needsTopology
	}
	l.facts.topologyWanted.Store(topologyWanted)
	l.updateSummary(input.releases)
	if err := l.inputs.err; err != nil {
		broken := problem{"inputs", l.inputs.reason, err.Error(), gracePeriod}
		if l.active.file == nil {
			broken.gracePeriod = 0 // With no inputs at all, the operator cannot follow a change of topology.
		}
		input.failures = append(input.failures, broken)
	}
	if err := l.view.err; err != nil && !l.view.isTopologyForbidden() {
		input.failures = append(input.failures, problem{"facts", "DetectionFailed", err.Error(), gracePeriod})
	}

	previous := l.state.Status
	l.state.Status, due = input.nextStatus(previous, l.failingSince)
	for _, condition := range l.state.Status.Conditions {
		l.recordTransition(ctx, meta.FindStatusCondition(previous.Conditions, condition.Type), condition)
	}
	l.monitor.snapshot.Store(&statusSnapshot{
		releases: input.releases, orphans: slices.Collect(maps.Keys(l.orphans)),
		inputsLoaded: l.state.InputsError == "", bundle: l.state.Bundle,
		conditions: l.state.Status.Conditions, topology: l.state.Topology,
	})
	return due
}

// updateSummary sets the fields of the state that [Status] shows. Unlike conditions, they show a failure at once.
func (l *leader) updateSummary(releases []releaseStatus) {
	state := l.state
	state.InputsError = ""
	if l.inputs.err != nil {
		state.InputsError = truncateMessage(l.inputs.err.Error())
	}
	state.Suspended = map[releaseKey]string{}
	failures := map[string]string{}
	for _, release := range releases {
		if release.suspendedVersion != "" {
			state.Suspended[release.key] = release.suspendedVersion
		}
		if release.err != nil {
			failures[string(release.key)] = truncateMessage(release.err.Error())
		} else if previous, failed := state.Failures[string(release.key)]; failed && !release.isObserved() {
			failures[string(release.key)] = previous // Keep the last leader's failure until this one has tried the release.
		}
	}
	state.Failures = failures

	if l.active.file != nil {
		state.NextBundle = l.active.digest
		if every(releases, releaseStatus.isApplied) || state.Bundle == state.NextBundle {
			state.Bundle, state.NextBundle = state.NextBundle, ""
		}
	}
	if every(releases, releaseStatus.isReconciled) || l.inputs.file == nil {
		state.LastRequest = cmp.Or(l.inputs.request, state.LastRequest)
	}
}

func (h *workerHandle) releaseStatus() releaseStatus {
	report := *h.latest.Load()
	loaded := report.generation == h.assigned.generation
	return releaseStatus{
		report: report, key: h.key, deadline: h.assigned.spec.Deadline(), blockedBy: h.assigned.blockedBy,
		loaded: loaded, current: loaded && report.cluster.rendersSameAs(h.assigned.cluster, report.needsTopology),
	}
}

func (l *leader) recordTransition(ctx context.Context, previous *metav1.Condition, now metav1.Condition) {
	if previous == nil || previous.Status == now.Status {
		return
	}
	message := fmt.Sprintf("%s is %s", now.Type, now.Status)
	if now.Message != "" {
		message += ": " + now.Message
	}
	if now.Reason == asExpected || now.Type == progressing {
		l.events.normal(ctx, now.Type+string(now.Status), message)
	} else {
		l.events.warning(ctx, now.Type+string(now.Status), message)
	}
}
