package operator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
)

// The conditions, which follow OpenShift's conventions for a ClusterOperator.
const (
	available   = "Available"
	progressing = "Progressing"
	degraded    = "Degraded"
	upgradeable = "Upgradeable"

	asExpected = "AsExpected"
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

// standing is a release as the leader sees it.
type standing struct {
	report

	key key
	// current is set where the report is about the latest inputs and facts.
	current bool
	// rolledOut is its last healthy revision, and deadline how long the next may take.
	rolledOut rollout
	deadline  time.Duration
	blockedBy string
}

func (s standing) settled() bool { return s.current && s.healthy() && !s.suspended }

// rolling tells a real transition from a restart, a repair, or a pod that has lost its node.
func (s standing) rolling() bool {
	return !s.suspended && (s.rolledOut.Revision == 0 || s.rollout.Revision != 0 && s.rollout.Revision != s.rolledOut.Revision || s.upgrading)
}

// problem is a failure, which counts once it has lasted.
type problem struct {
	subject, reason, message string
	patience                 time.Duration
}

func (s standing) problems() (failures, outages []problem) {
	if s.suspended {
		return nil, nil
	}
	subject := "release " + string(s.key)
	if down := slices.DeleteFunc(slices.Clone(s.unhealthy), func(h apply.Health) bool { return !h.Down }); len(down) > 0 && s.rolledOut.Revision != 0 {
		outages = append(outages, problem{subject + " is down", "ReleaseDown", subject + " has no available pod of " + list(down), patience})
	}
	if s.err != nil {
		failures = append(failures, problem{subject, "ReleaseFailed", subject + ": " + s.err.Error(), patience})
	}
	if len(s.unhealthy) > 0 {
		unhealthy := problem{subject + " is unhealthy", "ReleaseUnhealthy", subject + " is unhealthy in " + list(s.unhealthy) + "; see topoform status", patience}
		if s.rolling() && !slices.ContainsFunc(s.unhealthy, func(h apply.Health) bool { return h.Failed }) {
			unhealthy.patience = max(patience, s.deadline)
		}
		failures = append(failures, unhealthy)
	}
	return failures, outages
}

func list(unhealthy []apply.Health) string {
	if len(unhealthy) == 1 {
		return unhealthy[0].ID.String()
	}
	return fmt.Sprintf("%s and %d more", unhealthy[0].ID, len(unhealthy)-1)
}

// problems holds the time since which each subject has been failing.
type problems map[string]time.Time

// situation is all that the conditions follow from.
type situation struct {
	version  string
	releases []standing
	// failures are the operator's own.
	failures []problem
	now      time.Time
}

// update returns the next status, and when time alone would change it.
func (s situation) update(was status, since problems) (next status, due time.Time) {
	next = status{Conditions: slices.Clone(was.Conditions), Versions: was.Versions}
	set := func(kind string, holds bool, reason string, lines ...string) {
		state := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[holds]
		meta.SetStatusCondition(&next.Conditions, metav1.Condition{
			Type: kind, Status: state, Reason: reason, Message: shorten(strings.Join(lines, "\n")),
			LastTransitionTime: metav1.NewTime(s.now).Rfc3339Copy(),
		})
	}
	// lasting picks the problems that count. Those that counted before a restart go on counting.
	lasting := func(all []problem, counted bool) (reason string, lines []string) {
		for _, p := range all {
			if since[p.subject].IsZero() {
				since[p.subject] = s.now
			}
			if end := since[p.subject].Add(p.patience); !counted && s.now.Before(end) {
				due = earliest(due, end)
			} else if lines = append(lines, p.message); reason == "" {
				reason = p.reason
			}
		}
		return reason, lines
	}

	var (
		failures           = slices.Clone(s.failures)
		outages            []problem
		rolling, suspended []string
		versions           = []version{{"operator", s.version}}
		// known is false until each release has been looked at, as after a restart.
		known, settled = len(s.releases) > 0, len(s.releases) > 0
	)
	for _, release := range s.releases {
		failing, down := release.problems()
		failures, outages = append(failures, failing...), append(outages, down...)
		known = known && (release.applied || release.err != nil || release.suspended || release.blockedBy != "" || len(release.unhealthy) > 0)
		settled = settled && release.settled()
		versions = append(versions, version{string(release.key), release.version})
		if release.suspended {
			suspended = append(suspended, "release "+string(release.key)+" is suspended; run topoform resume")
		} else if release.rolling() && release.blockedBy != "" && !release.applied {
			rolling = append(rolling, "release "+string(release.key)+" waits for "+release.blockedBy)
		} else if release.rolling() {
			rolling = append(rolling, "release "+string(release.key)+" is rolling out")
		}
	}
	maps.DeleteFunc(since, func(subject string, _ time.Time) bool {
		return !slices.ContainsFunc(slices.Concat(failures, outages), func(p problem) bool { return p.subject == subject })
	})
	if settled && len(s.failures) == 0 {
		next.Versions = versions
	}

	wasAvailable := meta.IsStatusConditionTrue(was.Conditions, available)
	switch reason, lines := lasting(outages, !wasAvailable); {
	case reason != "":
		set(available, false, reason, lines...)
	case settled || known && len(next.Versions) > 0:
		set(available, true, asExpected)
	case len(next.Versions) == 0 && !wasAvailable:
		set(available, false, "Installing", "the first rollout has not finished")
	}

	switch {
	case len(rolling) > 0:
		set(progressing, true, "RollingOut", rolling...)
	case !slices.Contains(next.Versions, versions[0]):
		set(progressing, true, "RollingOut", "moving to version "+s.version)
	case known:
		set(progressing, false, asExpected)
	}

	wasDegraded := meta.IsStatusConditionTrue(was.Conditions, degraded)
	switch reason, lines := lasting(failures, wasDegraded); {
	case reason != "":
		set(degraded, true, reason, lines...)
		set(upgradeable, false, degraded, lines...)
	case !known && len(was.Conditions) > 0:
	case len(suspended) > 0:
		set(degraded, false, asExpected)
		set(upgradeable, false, "ReleaseSuspended", suspended...)
	default:
		set(degraded, false, asExpected)
		set(upgradeable, true, asExpected)
	}
	return next, due
}
