package etcd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// role is what the member list says of an ordinal.
type memberRole int

const (
	notMember memberRole = iota
	learner
	voter
)

// podState is what Kubernetes says of an ordinal.
type podState int

const (
	podAbsent podState = iota
	podStopping
	podDown    // its container is not running
	podNoData  // etcd exited because it has no data and no invitation to join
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
type instance struct {
	ordinal int
	name    string

	role       memberRole
	id         uint64
	started    bool // has ever announced itself to the cluster
	healthy    bool // answers, and if it is a voter, can reach a quorum
	leader     bool
	downReason string // why it is not healthy

	pod        podState
	outdated   bool // the pod predates the StatefulSet's template
	readOnly   bool // the pod was started to found the cluster
	volume     volumeState
	trustedCAs []string // the CAs that its pod started with
	issuer     string   // the fingerprint of the CA of the certificate that it shows

	zone             string
	witness          bool
	unschedulable    bool // no node takes its pod
	stuckTerminating bool // its pod does not stop
	relocationFailed bool // it was evicted to leave its zone, and has not

	databaseSize
	defragmented bool // in this run, so a second time would free no more

	version                       string
	binaryVersion, storageVersion minorVersion // of its etcd, and of its data

	namedInCorruptAlarm bool   // by a CORRUPT alarm
	hash                string // of its keys, read only under that alarm
}

// state is all that a step is decided on.
type clusterState struct {
	desiredMembers int
	replicas       int
	instances      []instance // by ordinal

	// quorum is whether a quorum vouched for the member list. If not, every seat looks vacant.
	quorum bool
	// corrupt and noSpace are etcd's alarms.
	corrupt, noSpace bool
	// unreachable is whether every pod is ready and yet none answers: the fault is on the way to them.
	unreachable bool
	// recordedPods is how many pods the members needed when last recorded, and 0 before the founding.
	recordedPods int
	// recordedVersion is that of the oldest member when last recorded.
	recordedVersion minorVersion
	// founded is whether this run has restarted the founders, so that a quorum is about to return.
	restartedReadOnlyPods bool
	// recorded is whether the record agrees with the member list.
	recordUpToDate bool
	// synced is whether the StatefulSet's controller has seen its template. If not, no pod looks outdated.
	templateObserved bool

	// target is the version of the template's image, and downgradeTo that of a downgrade which etcd has enabled.
	targetVersion, downgradeTo minorVersion
	// targetQuota is the template's.
	targetQuota int64
	// signer is the CA of the certificates in the Secrets, if the chart makes them.
	signingCA string

	// restoreCommand is for advice, and lacks only its source.
	restoreCommand string

	witnessZone string
	// schedulableZones have a node for a member. They are read only where one is out of place.
	schedulableZones []string
}

// majority is the number of voters, out of so many, that make a quorum.
func majority(voters int) int {
	return voters/2 + 1
}

func (inst instance) isMember() bool  { return inst.role != notMember }
func (inst instance) isVoter() bool   { return inst.role == voter }
func (inst instance) isLearner() bool { return inst.role == learner }
func (inst instance) isUp() bool      { return inst.isVoter() && inst.healthy }
func (inst instance) isDown() bool    { return inst.isVoter() && !inst.healthy }

func (inst instance) isReadOnly() bool { return inst.readOnly && inst.pod > podStopping }

// isUnready also counts a voter that answers, but that the Service and the budget do not yet.
func (inst instance) isUnready() bool {
	return inst.isVoter() && (!inst.healthy || inst.pod != podReady)
}

// first finds the lowest ordinal that matches.
func (s clusterState) first(match func(instance) bool) (instance, bool) {
	if i := slices.IndexFunc(s.instances, match); i >= 0 {
		return s.instances[i], true
	}
	return instance{}, false
}

// last finds the highest ordinal that matches.
func (s clusterState) last(match func(instance) bool) (instance, bool) {
	for _, inst := range slices.Backward(s.instances) {
		if match(inst) {
			return inst, true
		}
	}
	return instance{}, false
}

func (s clusterState) count(match func(instance) bool) (n int) {
	for _, inst := range s.instances {
		if match(inst) {
			n++
		}
	}
	return n
}

// neededPods is the least replica count that gives every member a pod.
func (s clusterState) neededPods() int {
	highest, _ := s.last(instance.isMember)
	return highest.ordinal + 1
}

// successor is the best voter to take over from the leader: one that stays, outside the witness zone if
// there is one.
func (s clusterState) leaderTransferee() (instance, bool) {
	able := func(inst instance) bool { return inst.isUp() && !inst.leader && inst.ordinal < s.desiredMembers }
	if inst, found := s.first(func(inst instance) bool { return able(inst) && !inst.witness }); found {
		return inst, true
	}
	return s.first(able)
}

// nextToDisrupt finds the highest voter that matches, and the leader last.
func (s clusterState) nextToDisrupt(match func(instance) bool) (instance, bool) {
	if inst, found := s.last(func(inst instance) bool { return inst.isVoter() && match(inst) && !inst.leader }); found {
		return inst, true
	}
	return s.last(func(inst instance) bool { return inst.isVoter() && match(inst) })
}

// afterLeaderTransfer moves leadership ahead of a step that would pause the leader, unless only the witness could take it.
func (s clusterState) afterLeaderTransfer(disruption step) step {
	if transferee, found := s.leaderTransferee(); disruption.instance.leader && found && (disruption.instance.witness || !transferee.witness) {
		return step{action: transferLeader, instance: transferee}
	}
	return disruption
}

// troubles says what ails each seat that matches.
func (s clusterState) describeDown(match func(instance) bool) string {
	var each []string
	for _, inst := range s.instances {
		if match(inst) {
			each = append(each, fmt.Sprintf("%s is down (%s)", inst.name, cmp.Or(inst.downReason, "not ready")))
		}
	}
	return strings.Join(each, "; ")
}
