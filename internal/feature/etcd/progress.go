package etcd

import (
	"fmt"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// stallThreshold is how long a wait still counts as normal. For example, etcd rejects a membership change for five
// seconds after a member connects.
const stallThreshold = 10 * time.Second

// progress reports each step to the user, and reports a wait once it has lasted a while.
type progress struct {
	id     manifest.ID
	report func(apply.Event)

	taken            apply.MemberSteps
	sizeKnown        bool
	waitCause        error
	waitingSince     time.Time
	nextLogAt        time.Time
	unreachableSince time.Time
}

// noteSizeChange decides from the first member list whether this call resizes the cluster or only repairs it. Later
// lists would mislead, because they lack a member while it is being replaced.
func (p *progress) noteSizeChange(o *observation) {
	if o.quorum && !p.sizeKnown {
		p.sizeKnown = true
		p.taken.ChangesSize = o.neededPods() != o.desiredMembers
	}
}

func (p *progress) reportStep(taken step) {
	p.waitCause = nil
	// These two are noise: writeRecord follows nearly every step, and restartReadOnlyPod is part of every install.
	if taken.action != writeRecord && taken.action != restartReadOnlyPod {
		p.taken.Steps = append(p.taken.Steps, taken.String())
		p.report(apply.Event{Object: p.id, Message: taken.String()})
	}
}

func (p *progress) reportWaiting(cause error) {
	if p.waitCause == nil {
		p.waitingSince = time.Now()
		p.nextLogAt = time.Now().Add(stallThreshold)
	}
	p.waitCause = cause
	if time.Since(p.waitingSince) > 2*time.Second {
		p.report(apply.Event{Object: p.id, Message: "waiting: " + cause.Error(), Waiting: true})
	}
	if time.Now().After(p.nextLogAt) { // Logs drop Waiting events, so send a regular one.
		p.nextLogAt = time.Now().Add(time.Minute)
		p.report(apply.Event{Object: p.id, Message: "still waiting: " + cause.Error()})
	}
}

// trackUnreachable reports whether connections to the members have failed outright for longer than stallThreshold.
// Timeouts do not count.
func (p *progress) trackUnreachable(o *observation) bool {
	if !o.unreachable || o.timedOut {
		p.unreachableSince = time.Time{}
	} else if p.unreachableSince.IsZero() {
		p.unreachableSince = time.Now()
	}
	return !p.unreachableSince.IsZero() && time.Since(p.unreachableSince) > stallThreshold
}

// hasNoPodsForTooLong reports whether a new cluster still has no pod after stallThreshold, as when no StatefulSet
// controller is running.
func (p *progress) hasNoPodsForTooLong(o *observation) bool {
	noPods := o.count(func(inst instance) bool { return inst.pod != podAbsent }) == 0
	return o.recordedPods == 0 && noPods && p.waitCause != nil && time.Since(p.waitingSince) > stallThreshold
}

// pollInterval is how long to wait before observing again.
func (p *progress) pollInterval() time.Duration {
	if time.Since(p.waitingSince) > stallThreshold {
		return time.Second
	}
	return 250 * time.Millisecond
}

// reportNotWaiting warns about the unfinished work when the caller asked not to wait.
func (p *progress) reportNotWaiting(o *observation, pending step) {
	message := pending.reason
	if !o.quorum && o.recordedPods == 0 {
		message = "etcd has no pods yet, and takes no writes until an apply finds it running, which finishes its bootstrap"
		if o.replicas != o.desiredMembers {
			message += fmt.Sprintf(" and takes it from %d to %d members", o.replicas, o.desiredMembers)
		}
	}
	p.report(apply.Event{Object: p.id, Message: message, Warning: true})
}

// giveUpUnreachable ends a call that cannot reach the members. That is an error only if a resize or a restart is due.
func (p *progress) giveUpUnreachable(o *observation) error {
	cause := o.instances[0].downReason
	if _, outdated := o.first(func(member instance) bool { return member.outdated }); outdated || o.replicas != o.desiredMembers {
		return fmt.Errorf("etcd cannot be reached, so its members and their pods stay as they are: %s", cause)
	}
	p.report(apply.Event{Object: p.id, Message: "etcd cannot be reached, so its members were not checked: " + cause, Warning: true})
	return nil
}
