package etcd

import (
	"fmt"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// patience is how long a hold-up may be a passing one. etcd refuses a reconfiguration for five seconds after
// a member connects.
const stallThreshold = 10 * time.Second

// progress tells the user of each step, and of a hold-up once it has lasted.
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

// saw tells a resize from a repair by the first member list. Later ones are short of a member that is being replaced.
func (p *progress) noteSizeChange(o *observation) {
	if o.quorum && !p.sizeKnown {
		p.sizeKnown, p.taken.ChangesSize = true, o.neededPods() != o.desiredMembers
	}
}

func (p *progress) reportStep(taken step) {
	p.waitCause = nil
	// The first follows nearly every other step, and the second is part of an install.
	if taken.action != writeRecord && taken.action != restartReadOnlyPod {
		p.taken.Steps = append(p.taken.Steps, taken.String())
		p.report(apply.Event{Object: p.id, Message: taken.String()})
	}
}

func (p *progress) reportWaiting(cause error) {
	if p.waitCause == nil {
		p.waitingSince, p.nextLogAt = time.Now(), time.Now().Add(stallThreshold)
	}
	p.waitCause = cause
	if time.Since(p.waitingSince) > 2*time.Second {
		p.report(apply.Event{Object: p.id, Message: "waiting: " + cause.Error(), Waiting: true})
	}
	if time.Now().After(p.nextLogAt) { // Logs leave out passing states.
		p.nextLogAt = time.Now().Add(time.Minute)
		p.report(apply.Event{Object: p.id, Message: "still waiting: " + cause.Error()})
	}
}

// trackUnreachable reports whether the way to the members has been plainly shut for too long to wait on.
func (p *progress) trackUnreachable(o *observation) bool {
	if !o.unreachable || o.timedOut {
		p.unreachableSince = time.Time{}
	} else if p.unreachableSince.IsZero() {
		p.unreachableSince = time.Now()
	}
	return !p.unreachableSince.IsZero() && time.Since(p.unreachableSince) > stallThreshold
}

// hasNoPodsForTooLong reports a founding that has not even begun, and that nothing is about to begin.
func (p *progress) hasNoPodsForTooLong(o *observation) bool {
	noPods := o.count(func(inst instance) bool { return inst.pod != podAbsent }) == 0
	return o.recordedPods == 0 && noPods && p.waitCause != nil && time.Since(p.waitingSince) > stallThreshold
}

// pause is how long to wait before looking again.
func (p *progress) pollInterval() time.Duration {
	if time.Since(p.waitingSince) > stallThreshold {
		return time.Second
	}
	return 250 * time.Millisecond
}

// leave ends a call that was told not to wait.
func (p *progress) reportNotWaiting(o *observation, pending step) {
	message := pending.reason
	if !o.quorum && o.recordedPods == 0 {
		message = "etcd has no pods yet, and takes no writes until an apply finds it running, which ends its founding"
		if o.replicas != o.desiredMembers {
			message += fmt.Sprintf(" and takes it from %d to %d members", o.replicas, o.desiredMembers)
		}
	}
	p.report(apply.Event{Object: p.id, Message: message, Warning: true})
}

// giveUpUnreachable ends a call that cannot reach the members, which is an error only if there is work to do.
func (p *progress) giveUpUnreachable(o *observation) error {
	cause := o.instances[0].downReason
	if _, outdated := o.first(func(member instance) bool { return member.outdated }); outdated || o.replicas != o.desiredMembers {
		return fmt.Errorf("etcd cannot be reached, so its members and their pods stay as they are: %s", cause)
	}
	p.report(apply.Event{Object: p.id, Message: "etcd cannot be reached, so its members were not checked: " + cause, Warning: true})
	return nil
}
