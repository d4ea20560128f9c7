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
	transferLeader
	removeMember
	deleteClaimOfRemovedMember
	restartPod
	relocate
	defragment
	disarmNoSpace
	disarmCorrupt
	enableDowngrade
	cancelDowngrade
	restartReadOnlyPod
)

// step is one thing to do. Each can be repeated, and leaves a state from which the next can be decided.
type step struct {
	action   action
	instance instance     // whom it concerns; for transferLeader, the new leader
	pods     int          // for scale
	version  minorVersion // for enableDowngrade
	reason   string
}

func (st step) isChange() bool {
	return st.action >= writeRecord
}

func (st step) String() string {
	var text string
	switch st.action {
	case writeRecord:
		text = "record the members"
	case scale:
		text = fmt.Sprintf("set replicas to %d", st.pods)
	case addLearner:
		text = "add " + st.instance.name + " as a learner"
	case promote:
		text = "promote " + st.instance.name
	case transferLeader:
		text = "move leadership to " + st.instance.name
	case removeMember:
		text = "remove member " + st.instance.name
	case deleteClaimOfRemovedMember:
		text = "delete the volume that " + st.instance.name + " had as a former member"
	case restartPod:
		text = "restart " + st.instance.name
	case restartReadOnlyPod:
		text = "restart " + st.instance.name + " to take writes"
	case relocate:
		text = "restart " + st.instance.name + " in another zone"
	case defragment:
		text = "defragment " + st.instance.name
	case disarmNoSpace:
		text = "clear the NOSPACE alarm"
	case disarmCorrupt:
		text = "clear the CORRUPT alarm"
	case enableDowngrade:
		text = "enable the downgrade to " + st.version.String()
	case cancelDowngrade:
		text = "end the downgrade"
	default:
		return st.reason
	}
	if st.reason != "" {
		text += ": " + st.reason
	}
	return text
}

// maxForecastSteps is far more than any resize needs. It keeps rules that undo each other from hanging a diff.
const maxForecastSteps = 200

// forecast lists the steps from here on, supposing that each works and nothing else changes. The last
// is a refusal or a wait if they cannot reach the wanted size.
func forecast(s clusterState) []step {
	var steps []step
	s.instances, s.recordUpToDate, s.templateObserved = slices.Clone(s.instances), true, true
	for range maxForecastSteps {
		st := nextStep(s)
		inst := &s.instances[st.instance.ordinal]
		switch {
		case st.action == done:
			return steps
		case st.isChange():
			steps = append(steps, st)
			s.simulate(st)
		case st.action == await && s.quorum && inst.isLearner() && (!inst.healthy || !inst.started):
			inst.markReady()
		case st.action == await && s.quorum && !inst.isMember() && (inst.pod == podStopping || inst.volume == volumeDeleting):
			inst.pod, inst.volume = podAbsent, volumeUnused
		default:
			return append(steps, st)
		}
	}
	return steps
}

func (s *clusterState) simulate(st step) {
	inst := &s.instances[st.instance.ordinal]
	switch st.action {
	case writeRecord:
		s.recordedPods = s.replicas
	case scale:
		s.replicas = st.pods
		for i := st.pods; i < len(s.instances); i++ {
			s.instances[i].pod, s.instances[i].outdated = podAbsent, false
		}
	case addLearner:
		inst.role, inst.started, inst.pod, inst.binaryVersion = learner, false, podAbsent, s.targetVersion
	case promote:
		inst.role = voter
	case transferLeader:
		for i := range s.instances {
			s.instances[i].leader = i == inst.ordinal
		}
	case removeMember:
		*inst = instance{ordinal: inst.ordinal, name: inst.name, pod: inst.pod, outdated: inst.outdated, volume: inst.volume}
		if inst.pod != podNoData {
			inst.volume = volumeUsed
		}
	case deleteClaimOfRemovedMember:
		inst.pod, inst.volume = podAbsent, volumeUnused
	case restartPod, restartReadOnlyPod:
		inst.readOnly = false
		inst.pod, inst.outdated, inst.binaryVersion, inst.storageVersion, inst.quota = podAbsent, false, s.targetVersion, s.targetVersion, s.targetQuota
		if inst.isMember() {
			inst.markReady()
		}
	case relocate:
		inst.zone, inst.witness, inst.outdated, inst.binaryVersion = "", false, false, s.targetVersion
	case defragment:
		inst.size, inst.defragmented = inst.inUse, true
	case disarmNoSpace:
		s.noSpace = false
	case disarmCorrupt:
		s.corrupt = false
		for i := range s.instances {
			if s.instances[i].isUp() {
				s.instances[i].markReady()
			}
		}
	case enableDowngrade:
		s.downgradeTo = st.version
		for i := range s.instances {
			s.instances[i].storageVersion = st.version
		}
	case cancelDowngrade:
		s.downgradeTo = 0
	}
}

func (inst *instance) markReady() {
	inst.started, inst.healthy, inst.pod = true, true, podReady
}
