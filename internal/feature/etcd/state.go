package etcd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// memberRole is an ordinal's role in etcd's member list.
type memberRole int

const (
	notMember memberRole = iota
	learner
	voter
)

// podState is the state of an ordinal's pod. The order matters, because the rules compare states with < and >.
type podState int

const (
	podAbsent podState = iota
	podStopping
	podDown    // its container is not running
	podNoData  // etcd exited because it has no data and the member record does not let it join
	podRunning // its container is running but not ready
	podReady
)

// volumeState says whether an ordinal's claim may hold a member's data.
type volumeState int

const (
	volumeUnused volumeState = iota // no member has used the claim, or there is no claim
	volumeUsed                      // a current or former member has used the claim
	volumeDeleting
)

// instance is everything that is known about one ordinal of the StatefulSet: its etcd member, its pod and its claim.
// Any of the three may be missing.
type instance struct {
	ordinal int
	name    string

	role       memberRole
	id         uint64
	started    bool // the member has joined the cluster at least once
	healthy    bool // the member responds and, unless it is a learner, can reach a quorum
	leader     bool
	downReason string // why it is not healthy

	pod        podState
	outdated   bool // the pod predates the StatefulSet's template
	readOnly   bool // the pod was started read-only, to bootstrap the cluster
	volume     volumeState
	trustedCAs []string // the CAs that its pod started with
	issuer     string   // the fingerprint of the CA that signed the certificate it serves

	zone             string
	witness          bool
	unschedulable    bool // the scheduler finds no node for the pod
	stuckTerminating bool // the pod is still terminating a minute after its deadline
	relocationFailed bool // the pod was evicted to leave its zone, but could not

	databaseSize
	defragmented bool // already defragmented in this session, so repeating it would free nothing

	version                       string
	binaryVersion, storageVersion minorVersion

	namedInCorruptAlarm bool
	hash                string // the hash of its keys, which is read only under a CORRUPT alarm
}

// clusterState is the whole input of [nextStep]. It is plain data, so the rules can be tested without a cluster.
type clusterState struct {
	desiredMembers int
	replicas       int
	instances      []instance // indexed by ordinal

	// quorum means that a quorum confirmed the member list. Without it, every instance has the role notMember.
	quorum bool
	// corrupt and noSpace are etcd's alarms.
	corrupt, noSpace bool
	// unreachable means that every pod is ready but no member responds, so the fault is in the network path.
	unreachable bool
	// recordedPods is the number of pods that the member record calls for. It is 0 until the bootstrap is recorded.
	recordedPods int
	// recordedVersion is the version of the oldest member, according to the member record.
	recordedVersion minorVersion
	// restartedReadOnlyPods means that this session has just finished the bootstrap, so a missing quorum is expected to
	// return.
	restartedReadOnlyPods bool
	// recordUpToDate means that the member record matches the member list.
	recordUpToDate bool
	// templateObserved means that the StatefulSet controller has seen the latest template. Until then no pod counts as
	// outdated.
	templateObserved bool

	// targetVersion is the version of the template's image. downgradeTo is the target of a downgrade that is enabled in
	// etcd, or 0.
	targetVersion, downgradeTo minorVersion
	// targetQuota is the quota in the template.
	targetQuota int64
	// signingCA is the CA that signed the certificates in the Secrets, if the chart generates them.
	signingCA string

	// restoreCommand is the command line that messages suggest, up to the value of --from.
	restoreCommand string

	witnessZone string
	// schedulableZones are the zones with a node that allows a member's pod. They are read only when a member is
	// misplaced or cannot run.
	schedulableZones []string
}

// majority returns the size of a quorum for a number of voting members.
func majority(voters int) int {
	return voters/2 + 1
}

func (inst instance) isMember() bool  { return inst.role != notMember }
func (inst instance) isVoter() bool   { return inst.role == voter }
func (inst instance) isLearner() bool { return inst.role == learner }
func (inst instance) isUp() bool      { return inst.isVoter() && inst.healthy }
func (inst instance) isDown() bool    { return inst.isVoter() && !inst.healthy }

func (inst instance) isReadOnly() bool { return inst.readOnly && inst.pod > podStopping }

// isUnready also counts a voting member that responds but whose pod is not ready yet, because the Service and the
// PodDisruptionBudget do not count that pod.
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

// neededPods is the smallest replica count that gives every member a pod.
func (s clusterState) neededPods() int {
	highest, _ := s.last(instance.isMember)
	return highest.ordinal + 1
}

// leaderTransferee picks the member to transfer leadership to: a healthy voting member that is not being removed, and
// outside the witness zone if possible.
func (s clusterState) leaderTransferee() (instance, bool) {
	able := func(inst instance) bool { return inst.isUp() && !inst.leader && inst.ordinal < s.desiredMembers }
	if inst, found := s.first(func(inst instance) bool { return able(inst) && !inst.witness }); found {
		return inst, true
	}
	return s.first(able)
}

// nextToDisrupt returns the matching voting member with the highest ordinal, but the leader only if no other matches.
func (s clusterState) nextToDisrupt(match func(instance) bool) (instance, bool) {
	if inst, found := s.last(func(inst instance) bool { return inst.isVoter() && match(inst) && !inst.leader }); found {
		return inst, true
	}
	return s.last(func(inst instance) bool { return inst.isVoter() && match(inst) })
}

// afterLeaderTransfer returns a leader transfer if the given step would disrupt the leader, and otherwise the step
// itself. It does not move leadership into the witness zone.
func (s clusterState) afterLeaderTransfer(disruption step) step {
	transferee, found := s.leaderTransferee()
	entersWitnessZone := transferee.witness && !disruption.instance.witness
	if disruption.instance.leader && found && !entersWitnessZone {
		return step{action: transferLeader, instance: transferee}
	}
	return disruption
}

// describeDown says why each matching instance is down.
func (s clusterState) describeDown(match func(instance) bool) string {
	var each []string
	for _, inst := range s.instances {
		if match(inst) {
			each = append(each, fmt.Sprintf("%s is down (%s)", inst.name, cmp.Or(inst.downReason, "not ready")))
		}
	}
	return strings.Join(each, "; ")
}

// removeAfterLeaderTransfer removes a voting member. If it is the leader, the step instead transfers leadership to a
// member that canLead accepts, and the removal follows in the next round.
func (s clusterState) removeAfterLeaderTransfer(inst instance, canLead func(instance) bool, reason string) step {
	if transferee, found := s.first(func(other instance) bool { return canLead(other) && !other.leader }); inst.leader && found {
		return step{action: transferLeader, instance: transferee}
	}
	return step{action: removeMember, instance: inst, reason: reason}
}
