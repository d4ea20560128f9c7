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

	holdUp   error
	since    time.Time
	tellAt   time.Time
	cutOffAt time.Time
}

func (g *progress) took(p step) {
	g.holdUp = nil
	if p.action != writeRecord { // which follows nearly every other step
		g.report(apply.Event{Object: g.id, Message: p.String()})
	}
}

func (g *progress) heldUp(cause error) {
	if g.holdUp == nil {
		g.since, g.tellAt = time.Now(), time.Now().Add(patience)
	}
	g.holdUp = cause
	if time.Since(g.since) > 2*time.Second {
		g.report(apply.Event{Object: g.id, Message: "waiting: " + cause.Error(), Waiting: true})
	}
	if time.Now().After(g.tellAt) { // Logs leave out passing states.
		g.tellAt = time.Now().Add(time.Minute)
		g.report(apply.Event{Object: g.id, Message: "still waiting: " + cause.Error()})
	}
}

// staysCutOff reports whether the way to the members has been plainly shut for too long to wait on.
func (g *progress) staysCutOff(o *observation) bool {
	if !o.cutOff || o.silence {
		g.cutOffAt = time.Time{}
	} else if g.cutOffAt.IsZero() {
		g.cutOffAt = time.Now()
	}
	return !g.cutOffAt.IsZero() && time.Since(g.cutOffAt) > patience
}

// pause is how long to wait before looking again.
func (g *progress) pause() time.Duration {
	if time.Since(g.since) > patience {
		return time.Second
	}
	return 250 * time.Millisecond
}

// leave ends a call that was told not to wait.
func (g *progress) leave(o *observation, p step) {
	message := p.why
	if !o.quorum && o.recordedPods == 0 {
		message = "etcd is not running yet: apply again once it is, which ends its founding"
		if o.replicas != o.want {
			message += fmt.Sprintf(" and takes it from %d to %d members", o.replicas, o.want)
		}
	}
	g.report(apply.Event{Object: g.id, Message: message, Warning: true})
}

// giveUp ends a call that cannot reach the members, which is an error only if there is work to do.
func (g *progress) giveUp(o *observation) error {
	cause := o.seats[0].trouble
	if _, outdated := o.first(func(t seat) bool { return t.outdated }); outdated || o.replicas != o.want {
		return fmt.Errorf("etcd cannot be reached, so its members and their pods stay as they are: %s", cause)
	}
	g.report(apply.Event{Object: g.id, Message: "etcd cannot be reached, so its members were not checked: " + cause, Warning: true})
	return nil
}
