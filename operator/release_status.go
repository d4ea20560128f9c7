package operator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/apply"
)

// releaseStatus is a worker's report, together with what the leader knows about the release.
type releaseStatus struct {
	report

	key releaseKey
	// loaded is set if the report is about the latest inputs, and current if it is also about the latest facts.
	loaded, current bool
	// lastHealthy is the last revision that was seen healthy, and deadline is how long a rollout may take.
	lastHealthy rollout
	deadline    time.Duration
	blockedBy   string
}

func (s releaseStatus) isRolledOut() bool { return s.current && s.isHealthy() && !s.suspended }

// isObserved is false from the leader's start until the worker has learned anything about the release.
func (s releaseStatus) isObserved() bool {
	return s.applied || s.fromRecord || s.err != nil || s.suspended || s.blockedBy != "" || len(s.unhealthy) > 0
}

// isReconciled reports whether the worker has done all that it can with the latest inputs.
func (s releaseStatus) isReconciled() bool {
	return s.loaded && (s.applied || s.err != nil || s.suspended || s.blockedBy != "")
}

// isRollingOut reports whether a revision is on its way to being healthy for the first time. A restart of the operator,
// a repair or a lost pod is not a rollout.
func (s releaseStatus) isRollingOut() bool {
	neverHealthy := s.lastHealthy.Revision == 0
	hasNewRevision := s.rollout.Revision != 0 && s.rollout.Revision != s.lastHealthy.Revision
	return !s.suspended && (neverHealthy || hasNewRevision || s.upgrading)
}

// isApplied counts a suspended release as applied, since the operator has nothing to do for it.
func (s releaseStatus) isApplied() bool { return s.loaded && (s.applied || s.suspended) }

// every reports whether there are releases, and all of them satisfy the predicate.
func every(releases []releaseStatus, predicate func(releaseStatus) bool) bool {
	return len(releases) > 0 && !slices.ContainsFunc(releases, func(release releaseStatus) bool { return !predicate(release) })
}

// problem is a failure that changes a condition once it has lasted for its grace period.
type problem struct {
	subject, reason, message string
	gracePeriod              time.Duration
}

// problems returns the failures that make the operator Degraded, and the outages that make it not Available.
func (s releaseStatus) problems() (failures, outages []problem) {
	if s.suspended {
		return nil, nil
	}
	subject := "release " + string(s.key)
	down := slices.DeleteFunc(slices.Clone(s.unhealthy), func(h apply.Health) bool { return !h.Down })
	if len(down) > 0 && (s.lastHealthy.Revision != 0 || s.lastHealthy.Inherited) {
		outages = append(outages, problem{subject + " is down", "ReleaseDown", subject + " has no available pod of " + describeUnhealthy(down), gracePeriod})
	}
	if s.err != nil {
		failures = append(failures, problem{subject, "ReleaseFailed", subject + ": " + s.err.Error(), gracePeriod})
	}
	if len(s.unhealthy) > 0 {
		message := subject + " is unhealthy in " + describeUnhealthy(s.unhealthy)
		for _, membership := range s.memberships {
			if len(membership.Problems) > 0 {
				message += ": " + strings.Join(membership.Problems, "; ")
			}
		}
		unhealthy := problem{subject + " is unhealthy", "ReleaseUnhealthy", message + "; see topoform status", gracePeriod}
		// A workload is short of a pod while a node reboots, as in every cluster upgrade, so allow it the release's
		// timeout.
		hasFailed := slices.ContainsFunc(s.unhealthy, func(h apply.Health) bool { return h.Failed })
		if !hasFailed && (s.isRollingOut() || len(down) == 0) {
			unhealthy.gracePeriod = max(gracePeriod, s.deadline)
		}
		failures = append(failures, unhealthy)
	}
	return failures, outages
}

func describeUnhealthy(unhealthy []apply.Health) string {
	if len(unhealthy) == 1 {
		return unhealthy[0].String()
	}
	return fmt.Sprintf("%s and %d more", unhealthy[0].ID, len(unhealthy)-1)
}
