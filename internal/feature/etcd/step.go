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
	relocate
	defragment
	disarmNoSpace
	disarmCorrupt
	enableDowngrade
	cancelDowngrade
	restartFounder
)

// step is one thing to do. Each can be repeated, and leaves a state from which the next can be decided.
type step struct {
	action  action
	seat    seat  // whom it concerns; for moveLeader, the new leader
	pods    int   // for scale
	version minor // for enableDowngrade
	why     string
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
	case restartFounder:
		text = "restart " + p.seat.name + " to take writes"
	case relocate:
		text = "restart " + p.seat.name + " in another zone"
	case defragment:
		text = "defragment " + p.seat.name
	case disarmNoSpace:
		text = "clear the NOSPACE alarm"
	case disarmCorrupt:
		text = "clear the CORRUPT alarm"
	case enableDowngrade:
		text = "enable the downgrade to " + p.version.String()
	case cancelDowngrade:
		text = "end the downgrade"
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
		t.role, t.started, t.pod, t.binary = learner, false, podAbsent, s.target
	case promote:
		t.role = voter
	case moveLeader:
		for i := range s.seats {
			s.seats[i].leader = i == t.ordinal
		}
	case remove:
		*t = seat{ordinal: t.ordinal, name: t.name, pod: t.pod, outdated: t.outdated, volume: t.volume}
		if t.pod != podEmpty {
			t.volume = volumeUsed
		}
	case clearVolume:
		t.pod, t.volume = podAbsent, volumeUnused
	case restartPod, restartFounder:
		t.readOnly = false
		t.pod, t.outdated, t.binary, t.format, t.quota = podAbsent, false, s.target, s.target, s.targetQuota
		if t.isMember() {
			t.revive()
		}
	case relocate:
		t.zone, t.witness, t.outdated, t.binary = "", false, false, s.target
	case defragment:
		t.size, t.defragmented = t.inUse, true
	case disarmNoSpace:
		s.noSpace = false
	case disarmCorrupt:
		s.corrupt = false
		for i := range s.seats {
			if s.seats[i].isUp() {
				s.seats[i].revive()
			}
		}
	case enableDowngrade:
		s.downgradeTo = p.version
		for i := range s.seats {
			s.seats[i].format = p.version
		}
	case cancelDowngrade:
		s.downgradeTo = 0
	}
}

func (t *seat) revive() {
	t.started, t.healthy, t.pod = true, true, podReady
}
