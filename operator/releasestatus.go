package operator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/apply"
)

// releaseStatus is a release as the leader sees it.
type releaseStatus struct {
	report

	key key
	// loaded is set where the report is about the latest inputs, and current where it is about the latest facts too.
	loaded, current bool
	// rolledOut is its last healthy revision, and deadline how long the next may take.
	rolledOut rollout
	deadline  time.Duration
	blockedBy string
}

func (s releaseStatus) settled() bool { return s.current && s.healthy() && !s.suspended }

// seen is false until the worker has looked at the release, as after a restart.
func (s releaseStatus) seen() bool {
	return s.applied || s.fromRecord || s.err != nil || s.suspended || s.blockedBy != "" || len(s.unhealthy) > 0
}

// done reports whether the worker has done what it can with the latest inputs.
func (s releaseStatus) done() bool {
	return s.loaded && (s.applied || s.err != nil || s.suspended || s.blockedBy != "")
}

// rolling tells a real transition from a restart, a repair, or a pod that has lost its node.
func (s releaseStatus) rolling() bool {
	return !s.suspended && (s.rolledOut.Revision == 0 || s.rollout.Revision != 0 && s.rollout.Revision != s.rolledOut.Revision || s.upgrading)
}

// problem is a failure, which counts once it has lasted.
type problem struct {
	subject, reason, message string
	patience                 time.Duration
}

func (s releaseStatus) problems() (failures, outages []problem) {
	if s.suspended {
		return nil, nil
	}
	subject := "release " + string(s.key)
	down := slices.DeleteFunc(slices.Clone(s.unhealthy), func(h apply.Health) bool { return !h.Down })
	if len(down) > 0 && (s.rolledOut.Revision != 0 || s.rolledOut.Inherited) {
		outages = append(outages, problem{subject + " is down", "ReleaseDown", subject + " has no available pod of " + list(down), patience})
	}
	if s.err != nil {
		failures = append(failures, problem{subject, "ReleaseFailed", subject + ": " + s.err.Error(), patience})
	}
	if len(s.unhealthy) > 0 {
		message := subject + " is unhealthy in " + list(s.unhealthy)
		for _, membership := range s.memberships {
			if len(membership.Problems) > 0 {
				message += ": " + strings.Join(membership.Problems, "; ")
			}
		}
		unhealthy := problem{subject + " is unhealthy", "ReleaseUnhealthy", message + "; see topoform status", patience}
		// A workload is short of a pod for as long as a node reboots, which is part of any upgrade of the cluster.
		if (s.rolling() || len(down) == 0) && !slices.ContainsFunc(s.unhealthy, func(h apply.Health) bool { return h.Failed }) {
			unhealthy.patience = max(patience, s.deadline)
		}
		failures = append(failures, unhealthy)
	}
	return failures, outages
}

func list(unhealthy []apply.Health) string {
	if len(unhealthy) == 1 {
		return unhealthy[0].String()
	}
	return fmt.Sprintf("%s and %d more", unhealthy[0].ID, len(unhealthy)-1)
}
