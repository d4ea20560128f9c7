package etcd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// role is what the member list says of an ordinal.
type role int

const (
	vacant role = iota
	learner
	voter
)

// podState is what Kubernetes says of an ordinal.
type podState int

const (
	podAbsent podState = iota
	podStopping
	podDown    // its container is not running
	podEmpty   // etcd exited because it has no data and no invitation to join
	podRunning // but not ready
	podReady
)

// volumeState is what an ordinal's claim may hold.
type volumeState int

const (
	volumeUnused volumeState = iota // or there is no claim
	volumeUsed                      // by a member, now or in the past
	volumeDeleting
)

// seat is all that is known of one ordinal.
type seat struct {
	ordinal int
	name    string

	role    role
	id      uint64
	started bool // has ever announced itself to the cluster
	healthy bool // answers, and if it is a voter, can reach a quorum
	leader  bool
	trouble string // why it is not healthy

	pod      podState
	outdated bool // the pod predates the StatefulSet's template
	readOnly bool // the pod was started to found the cluster
	volume   volumeState
	trusted  []string // the CAs that its pod started with
	issuer   string   // the fingerprint of the CA of the certificate that it shows

	zone        string
	witness     bool
	unscheduled bool // no node takes its pod
	stranded    bool // its pod does not stop
	unmoved     bool // it was evicted to leave its zone, and has not

	space
	defragmented bool // in this run, so a second time would free no more

	version        string
	binary, format minor // of its etcd, and of its data

	accused bool   // by a CORRUPT alarm
	hash    string // of its keys, read only under that alarm
}

// state is all that a step is decided on.
type state struct {
	want     int
	replicas int
	seats    []seat // by ordinal

	// quorum is whether a quorum vouched for the member list. If not, every seat looks vacant.
	quorum bool
	// corrupt and noSpace are etcd's alarms.
	corrupt, noSpace bool
	// cutOff is whether every pod is ready and yet none answers: the fault is on the way to them.
	cutOff bool
	// recordedPods is how many pods the members needed when last recorded, and 0 before the founding.
	recordedPods int
	// recordedVersion is that of the oldest member when last recorded.
	recordedVersion minor
	// founded is whether this run has restarted the founders, so that a quorum is about to return.
	founded bool
	// recorded is whether the record agrees with the member list.
	recorded bool
	// synced is whether the StatefulSet's controller has seen its template. If not, no pod looks outdated.
	synced bool

	// target is the version of the template's image, and downgradeTo that of a downgrade which etcd has enabled.
	target, downgradeTo minor
	// targetQuota is the template's.
	targetQuota int64
	// signer is the CA of the certificates in the Secrets, if the chart makes them.
	signer string

	// restoreCommand is for advice, and lacks only its source.
	restoreCommand string

	witnessZone string
	// openZones have a node for a member. They are read only where one is out of place.
	openZones []string
}

// majority is the number of voters, out of so many, that make a quorum.
func majority(voters int) int {
	return voters/2 + 1
}

func (t seat) isMember() bool  { return t.role != vacant }
func (t seat) isVoter() bool   { return t.role == voter }
func (t seat) isLearner() bool { return t.role == learner }
func (t seat) isUp() bool      { return t.isVoter() && t.healthy }
func (t seat) isDown() bool    { return t.isVoter() && !t.healthy }

func (t seat) isReadOnly() bool { return t.readOnly && t.pod > podStopping }

// isUnready also counts a voter that answers, but that the Service and the budget do not yet.
func (t seat) isUnready() bool { return t.isVoter() && (!t.healthy || t.pod != podReady) }

// first finds the lowest ordinal that matches.
func (s state) first(match func(seat) bool) (seat, bool) {
	if i := slices.IndexFunc(s.seats, match); i >= 0 {
		return s.seats[i], true
	}
	return seat{}, false
}

// last finds the highest ordinal that matches.
func (s state) last(match func(seat) bool) (seat, bool) {
	for _, t := range slices.Backward(s.seats) {
		if match(t) {
			return t, true
		}
	}
	return seat{}, false
}

func (s state) count(match func(seat) bool) (n int) {
	for _, t := range s.seats {
		if match(t) {
			n++
		}
	}
	return n
}

// neededPods is the least replica count that gives every member a pod.
func (s state) neededPods() int {
	highest, _ := s.last(seat.isMember)
	return highest.ordinal + 1
}

// successor is the best voter to take over from the leader: one that stays, outside the witness zone if
// there is one.
func (s state) successor() (seat, bool) {
	able := func(t seat) bool { return t.isUp() && !t.leader && t.ordinal < s.want }
	if t, found := s.first(func(t seat) bool { return able(t) && !t.witness }); found {
		return t, true
	}
	return s.first(able)
}

// nextInTurn finds the highest voter that matches, and the leader last.
func (s state) nextInTurn(match func(seat) bool) (seat, bool) {
	if t, found := s.last(func(t seat) bool { return t.isVoter() && match(t) && !t.leader }); found {
		return t, true
	}
	return s.last(func(t seat) bool { return t.isVoter() && match(t) })
}

// afterHandover moves leadership ahead of a step that would pause the leader, unless only the witness could take it.
func (s state) afterHandover(pause step) step {
	if successor, found := s.successor(); pause.seat.leader && found && (pause.seat.witness || !successor.witness) {
		return step{action: moveLeader, seat: successor}
	}
	return pause
}

// troubles says what ails each seat that matches.
func (s state) troubles(match func(seat) bool) string {
	var each []string
	for _, t := range s.seats {
		if match(t) {
			each = append(each, fmt.Sprintf("%s is down (%s)", t.name, cmp.Or(t.trouble, "not ready")))
		}
	}
	return strings.Join(each, "; ")
}
