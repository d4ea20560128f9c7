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
	// gracePeriod is how long a failure must last to change a condition. Shorter failures are normal in a cluster.
	gracePeriod = 2 * time.Minute
)

// status is the part of a ClusterOperator's status that the operator also keeps in its state.
type status struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Versions   []version          `json:"versions,omitempty"`
}

type version struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// failingSince maps the subject of each current problem to the time when it began.
type failingSince map[string]time.Time

// statusInput is everything that the conditions are computed from.
type statusInput struct {
	version  string
	releases []releaseStatus
	// failures are those of the operator itself, such as a release file that does not load.
	failures []problem
	now      time.Time
}

// nextStatus returns the new status, and when a grace period next ends. It updates since.
func (s statusInput) nextStatus(previous status, since failingSince) (next status, due time.Time) {
	b := statusBuilder{statusInput: s, since: since, status: status{Conditions: slices.Clone(previous.Conditions), Versions: previous.Versions}}
	failures, outages := slices.Clone(s.failures), []problem(nil)
	for _, release := range s.releases {
		failing, down := release.problems()
		failures, outages = append(failures, failing...), append(outages, down...)
	}
	current := map[string]bool{}
	for _, p := range slices.Concat(failures, outages) {
		current[p.subject] = true
	}
	maps.DeleteFunc(since, func(subject string, _ time.Time) bool { return !current[subject] })

	b.setVersions()
	b.setAvailable(outages)
	b.setProgressing()
	b.setDegraded(failures)
	b.setUpgradeable()
	return b.status, b.due
}

// statusBuilder starts from the previous status. A condition that cannot be decided yet, as just after a restart, keeps
// its previous value.
type statusBuilder struct {
	statusInput
	status

	since failingSince
	due   time.Time
}

// setVersions reports the new versions only once every release has rolled out, as OpenShift requires.
func (b *statusBuilder) setVersions() {
	if !every(b.releases, releaseStatus.isRolledOut) || len(b.failures) > 0 {
		return
	}
	b.Versions = []version{{operatorVersion, b.version}}
	for _, release := range b.releases {
		b.Versions = append(b.Versions, version{string(release.key), release.version})
	}
}

func (b *statusBuilder) setAvailable(outages []problem) {
	installed := len(b.Versions) > 0
	reason, lines := b.pastGracePeriod(outages, !b.isTrue(available))
	switch {
	case reason != "":
		b.set(available, metav1.ConditionFalse, reason, lines...)
	case every(b.releases, releaseStatus.isRolledOut) || installed && every(b.releases, releaseStatus.isObserved):
		b.set(available, metav1.ConditionTrue, asExpected)
	case !installed && !b.isTrue(available):
		b.set(available, metav1.ConditionFalse, "Installing", "the first rollout has not finished")
	}
}

func (b *statusBuilder) setProgressing() {
	var lines []string
	for _, release := range b.releases {
		if release.isRollingOut() && release.blockedBy != "" && !release.applied {
			lines = append(lines, fmt.Sprintf("release %s waits for %s", release.key, release.blockedBy))
		} else if release.isRollingOut() {
			lines = append(lines, fmt.Sprintf("release %s is rolling out", release.key))
		}
	}
	switch {
	case len(lines) > 0:
		b.set(progressing, metav1.ConditionTrue, "RollingOut", lines...)
	case !slices.Contains(b.Versions, version{operatorVersion, b.version}):
		b.set(progressing, metav1.ConditionTrue, "RollingOut", "moving to version "+b.version)
	case every(b.releases, releaseStatus.isObserved):
		b.set(progressing, metav1.ConditionFalse, asExpected)
	}
}

func (b *statusBuilder) setDegraded(failures []problem) {
	reason, lines := b.pastGracePeriod(failures, b.isTrue(degraded))
	if reason != "" {
		b.set(degraded, metav1.ConditionTrue, reason, lines...)
	} else if every(b.releases, releaseStatus.isObserved) || !b.isTrue(degraded) {
		b.set(degraded, metav1.ConditionFalse, asExpected)
	}
}

func (b *statusBuilder) setUpgradeable() {
	var suspended []string
	for _, release := range b.releases {
		if release.suspended {
			suspended = append(suspended, fmt.Sprintf("release %s is suspended; run topoform resume", release.key))
		}
	}
	switch {
	case b.isTrue(degraded):
		b.set(upgradeable, metav1.ConditionFalse, degraded, "the operator is Degraded")
	case len(suspended) > 0:
		b.set(upgradeable, metav1.ConditionFalse, "ReleaseSuspended", suspended...)
	case every(b.releases, releaseStatus.isObserved) || meta.FindStatusCondition(b.Conditions, upgradeable) == nil:
		b.set(upgradeable, metav1.ConditionTrue, asExpected)
	}
}

// pastGracePeriod returns the first reason and all messages of the problems that have outlasted their grace period. If
// the condition already reports a problem, perhaps from before a restart, there is no grace period.
func (b *statusBuilder) pastGracePeriod(all []problem, alreadyReported bool) (reason string, lines []string) {
	for _, p := range all {
		if b.since[p.subject].IsZero() {
			b.since[p.subject] = b.now
		}
		if end := b.since[p.subject].Add(p.gracePeriod); !alreadyReported && b.now.Before(end) {
			b.due = earliest(b.due, end)
		} else {
			reason = cmp.Or(reason, p.reason)
			lines = append(lines, p.message)
		}
	}
	return reason, lines
}

func (b *statusBuilder) isTrue(conditionType string) bool {
	return meta.IsStatusConditionTrue(b.Conditions, conditionType)
}

func (b *statusBuilder) set(conditionType string, state metav1.ConditionStatus, reason string, lines ...string) {
	meta.SetStatusCondition(&b.Conditions, metav1.Condition{
		Type: conditionType, Status: state, Reason: reason, Message: truncateMessage(strings.Join(lines, "\n")),
		LastTransitionTime: metav1.NewTime(b.now).Rfc3339Copy(),
	})
}
