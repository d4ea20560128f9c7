package operator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The conditions, which follow OpenShift's conventions for a ClusterOperator.
const (
	available   = "Available"
	progressing = "Progressing"
	degraded    = "Degraded"
	upgradeable = "Upgradeable"

	asExpected = "AsExpected"
	// operatorVersion names the entry of versions that OpenShift waits for in an upgrade.
	operatorVersion = "operator"
	// patience is how long a failure must last to be more than the weather of a cluster.
	patience = 2 * time.Minute
)

// status is what the operator says of itself.
type status struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Versions   []version          `json:"versions,omitempty"`
}

type version struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// problems holds the time since which each subject has been failing.
type problems map[string]time.Time

// statusInput is all that the conditions follow from.
type statusInput struct {
	version  string
	releases []releaseStatus
	// failures are the operator's own.
	failures []problem
	now      time.Time
}

// update returns the next status, and when time alone would change it.
func (s statusInput) update(was status, since problems) (next status, due time.Time) {
	v := verdict{statusInput: s, since: since, status: status{Conditions: slices.Clone(was.Conditions), Versions: was.Versions}}
	failures, outages := slices.Clone(s.failures), []problem(nil)
	for _, release := range s.releases {
		failing, down := release.problems()
		failures, outages = append(failures, failing...), append(outages, down...)
	}
	maps.DeleteFunc(since, func(subject string, _ time.Time) bool {
		return !slices.ContainsFunc(slices.Concat(failures, outages), func(p problem) bool { return p.subject == subject })
	})

	v.moveVersions()
	v.judgeAvailable(outages)
	v.judgeProgressing()
	v.judgeDegraded(failures)
	v.judgeUpgradeable()
	return v.status, v.due
}

func (s statusInput) every(holds func(releaseStatus) bool) bool {
	return len(s.releases) > 0 && !slices.ContainsFunc(s.releases, func(release releaseStatus) bool { return !holds(release) })
}

// verdict is a status on its way from one statusInput to the next. A condition that cannot be judged yet stays as it was.
type verdict struct {
	statusInput
	status

	since problems
	due   time.Time
}

func (v *verdict) moveVersions() {
	if !v.every(releaseStatus.settled) || len(v.failures) > 0 {
		return
	}
	v.Versions = []version{{operatorVersion, v.version}}
	for _, release := range v.releases {
		v.Versions = append(v.Versions, version{string(release.key), release.version})
	}
}

func (v *verdict) judgeAvailable(outages []problem) {
	installed := len(v.Versions) > 0
	switch reason, lines := v.lasting(outages, !v.is(available)); {
	case reason != "":
		v.set(available, metav1.ConditionFalse, reason, lines...)
	case v.every(releaseStatus.settled) || installed && v.every(releaseStatus.seen):
		v.set(available, metav1.ConditionTrue, asExpected)
	case !installed && !v.is(available):
		v.set(available, metav1.ConditionFalse, "Installing", "the first rollout has not finished")
	}
}

func (v *verdict) judgeProgressing() {
	var lines []string
	for _, release := range v.releases {
		if release.rolling() && release.blockedBy != "" && !release.applied {
			lines = append(lines, fmt.Sprintf("release %s waits for %s", release.key, release.blockedBy))
		} else if release.rolling() {
			lines = append(lines, fmt.Sprintf("release %s is rolling out", release.key))
		}
	}
	switch {
	case len(lines) > 0:
		v.set(progressing, metav1.ConditionTrue, "RollingOut", lines...)
	case !slices.Contains(v.Versions, version{operatorVersion, v.version}):
		v.set(progressing, metav1.ConditionTrue, "RollingOut", "moving to version "+v.version)
	case v.every(releaseStatus.seen):
		v.set(progressing, metav1.ConditionFalse, asExpected)
	}
}

func (v *verdict) judgeDegraded(failures []problem) {
	if reason, lines := v.lasting(failures, v.is(degraded)); reason != "" {
		v.set(degraded, metav1.ConditionTrue, reason, lines...)
	} else if v.every(releaseStatus.seen) || !v.is(degraded) {
		v.set(degraded, metav1.ConditionFalse, asExpected)
	}
}

func (v *verdict) judgeUpgradeable() {
	var suspended []string
	for _, release := range v.releases {
		if release.suspended {
			suspended = append(suspended, fmt.Sprintf("release %s is suspended; run topoform resume", release.key))
		}
	}
	switch {
	case v.is(degraded):
		v.set(upgradeable, metav1.ConditionFalse, degraded, "the operator is Degraded")
	case len(suspended) > 0:
		v.set(upgradeable, metav1.ConditionFalse, "ReleaseSuspended", suspended...)
	case v.every(releaseStatus.seen) || meta.FindStatusCondition(v.Conditions, upgradeable) == nil:
		v.set(upgradeable, metav1.ConditionTrue, asExpected)
	}
}

// lasting picks the problems that count. While the condition already tells of one, as it may from before
// a restart, all count at once.
func (v *verdict) lasting(all []problem, told bool) (reason string, lines []string) {
	for _, p := range all {
		if v.since[p.subject].IsZero() {
			v.since[p.subject] = v.now
		}
		if end := v.since[p.subject].Add(p.patience); !told && v.now.Before(end) {
			v.due = earliest(v.due, end)
		} else {
			reason, lines = cmp.Or(reason, p.reason), append(lines, p.message)
		}
	}
	return reason, lines
}

func (v *verdict) is(kind string) bool { return meta.IsStatusConditionTrue(v.Conditions, kind) }

func (v *verdict) set(kind string, state metav1.ConditionStatus, reason string, lines ...string) {
	meta.SetStatusCondition(&v.Conditions, metav1.Condition{
		Type: kind, Status: state, Reason: reason, Message: shorten(strings.Join(lines, "\n")),
		LastTransitionTime: metav1.NewTime(v.now).Rfc3339Copy(),
	})
}
