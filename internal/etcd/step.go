package etcd

import (
	"fmt"
	"slices"
)

type action int

const (
	done action = iota

	// These change nothing. Resize looks again, since the cause may pass.
	await  // a change is under way
	idle   // no change is due, but a member is not up
	refuse // the change that is due is not safe

	writeRecord
	scale
	addLearner
	promote
	moveLeader
	remove
	clearVolume
	restartPod
)

// step is one thing to do. Each can be repeated, and leaves a state from which the next can be decided.
type step struct {
	action action
	seat   seat // whom it concerns; for moveLeader, the new leader
	pods   int  // for scale
	why    string
}

func (p step) changes() bool {
	return p.action >= writeRecord
}

func (p step) String() string {
	var text string
	switch p.action {
	case writeRecord:
		text = "record the members"
	case scale:
		text = fmt.Sprintf("set replicas to %d", p.pods)
	case addLearner:
		text = "add " + p.seat.name + " as a learner"
	case promote:
		text = "promote " + p.seat.name
	case moveLeader:
		text = "move leadership to " + p.seat.name
	case remove:
		text = "remove member " + p.seat.name
	case clearVolume:
		text = "delete the volume that " + p.seat.name + " had as a former member"
	case restartPod:
		text = "restart " + p.seat.name
	default:
		return p.why
	}
	if p.why != "" {
		text += ": " + p.why
	}
	return text
}

// maxForecast is far more than any resize needs. It keeps rules that undo each other from hanging a diff.
const maxForecast = 200

// forecast lists the steps from here on, supposing that each works and nothing else changes. The last
// is a refusal or a wait if they cannot reach the wanted size.
func forecast(s state) []step {
	var steps []step
	s.seats, s.recorded, s.synced = slices.Clone(s.seats), true, true
	for range maxForecast {
		p := next(s)
		t := &s.seats[p.seat.ordinal]
		switch {
		case p.action == done:
			return steps
		case p.changes():
			steps = append(steps, p)
			s.suppose(p)
		case p.action == await && s.quorum && t.isLearner() && (!t.healthy || !t.started):
			t.revive()
		case p.action == await && s.quorum && !t.isMember() && (t.pod == podStopping || t.volume == volumeDeleting):
			t.pod, t.volume = podAbsent, volumeUnused
		default:
			return append(steps, p)
		}
	}
	return steps
}

func (s *state) suppose(p step) {
	t := &s.seats[p.seat.ordinal]
	switch p.action {
	case writeRecord:
		s.recordedPods = s.replicas
	case scale:
		s.replicas = p.pods
		for i := p.pods; i < len(s.seats); i++ {
			s.seats[i].pod, s.seats[i].outdated = podAbsent, false
		}
	case addLearner:
		t.role, t.started, t.pod = learner, false, podAbsent
	case promote:
		t.role = voter
	case moveLeader:
		for i := range s.seats {
			s.seats[i].leader = i == t.ordinal
		}
	case remove:
		t.role, t.healthy = vacant, false
		if t.pod != podEmpty {
			t.volume = volumeUsed
		}
	case clearVolume:
		t.pod, t.volume = podAbsent, volumeUnused
	case restartPod:
		t.pod, t.outdated = podAbsent, false
		if t.isMember() {
			t.revive()
		}
	}
}

func (t *seat) revive() {
	t.started, t.healthy, t.pod = true, true, podReady
}
