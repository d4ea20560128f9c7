package etcd

import (
	"fmt"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// patience is how long a hold-up may be a passing one. etcd refuses a reconfiguration for five seconds after
// a member connects.
const patience = 10 * time.Second

// progress tells the user of each step, and of a hold-up once it has lasted.
type progress struct {
	id     manifest.ID
	report func(apply.Event)

	taken    apply.MemberSteps
	sized    bool
	holdUp   error
	since    time.Time
	tellAt   time.Time
	cutOffAt time.Time
}

// saw tells a resize from a repair by the first member list. Later ones are short of a member that is being replaced.
func (p *progress) saw(seen *observation) {
	if seen.quorum && !p.sized {
		p.sized, p.taken.ChangesSize = true, seen.neededPods() != seen.want
	}
}

func (p *progress) took(taken step) {
	p.holdUp = nil
	// The first follows nearly every other step, and the second is part of an install.
	if taken.action != writeRecord && taken.action != restartFounder {
		p.taken.Steps = append(p.taken.Steps, taken.String())
		p.report(apply.Event{Object: p.id, Message: taken.String()})
	}
}

func (p *progress) heldUp(cause error) {
	if p.holdUp == nil {
		p.since, p.tellAt = time.Now(), time.Now().Add(patience)
	}
	p.holdUp = cause
	if time.Since(p.since) > 2*time.Second {
		p.report(apply.Event{Object: p.id, Message: "waiting: " + cause.Error(), Waiting: true})
	}
	if time.Now().After(p.tellAt) { // Logs leave out passing states.
		p.tellAt = time.Now().Add(time.Minute)
		p.report(apply.Event{Object: p.id, Message: "still waiting: " + cause.Error()})
	}
}

// staysCutOff reports whether the way to the members has been plainly shut for too long to wait on.
func (p *progress) staysCutOff(seen *observation) bool {
	if !seen.cutOff || seen.silence {
		p.cutOffAt = time.Time{}
	} else if p.cutOffAt.IsZero() {
		p.cutOffAt = time.Now()
	}
	return !p.cutOffAt.IsZero() && time.Since(p.cutOffAt) > patience
}

// staysWithoutPods reports a founding that has not even begun, and that nothing is about to begin.
func (p *progress) staysWithoutPods(seen *observation) bool {
	noPods := seen.count(func(t seat) bool { return t.pod != podAbsent }) == 0
	return seen.recordedPods == 0 && noPods && p.holdUp != nil && time.Since(p.since) > patience
}

// pause is how long to wait before looking again.
func (p *progress) pause() time.Duration {
	if time.Since(p.since) > patience {
		return time.Second
	}
	return 250 * time.Millisecond
}

// leave ends a call that was told not to wait.
func (p *progress) leave(seen *observation, pending step) {
	message := pending.why
	if !seen.quorum && seen.recordedPods == 0 {
		message = "etcd has no pods yet, and takes no writes until an apply finds it running, which ends its founding"
		if seen.replicas != seen.want {
			message += fmt.Sprintf(" and takes it from %d to %d members", seen.replicas, seen.want)
		}
	}
	p.report(apply.Event{Object: p.id, Message: message, Warning: true})
}

// giveUp ends a call that cannot reach the members, which is an error only if there is work to do.
func (p *progress) giveUp(seen *observation) error {
	cause := seen.seats[0].trouble
	if _, outdated := seen.first(func(member seat) bool { return member.outdated }); outdated || seen.replicas != seen.want {
		return fmt.Errorf("etcd cannot be reached, so its members and their pods stay as they are: %s", cause)
	}
	p.report(apply.Event{Object: p.id, Message: "etcd cannot be reached, so its members were not checked: " + cause, Warning: true})
	return nil
}
