package etcd

import (
	"slices"
)

// maxForecastSteps is far more than any resize needs. It keeps a diff from hanging if two rules undo each other.
const maxForecastSteps = 200

// forecast lists the remaining steps, assuming that each succeeds and nothing else changes. If the desired state cannot
// be reached, the last step is a refusal or a wait.
func forecast(s clusterState) []step {
	var steps []step
	s.instances = slices.Clone(s.instances)
	s.recordUpToDate = true
	s.templateObserved = true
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

// simulate changes the state as a successful step would.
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
		inst.role = learner
		inst.started = false
		inst.pod = podAbsent
		inst.binaryVersion = s.targetVersion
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
		inst.pod = podAbsent
		inst.outdated = false
		inst.binaryVersion = s.targetVersion
		inst.storageVersion = s.targetVersion
		inst.quota = s.targetQuota
		if inst.isMember() {
			inst.markReady()
		}
	case relocate:
		inst.zone, inst.witness = "", false
		inst.outdated = false
		inst.binaryVersion = s.targetVersion
	case defragment:
		inst.size = inst.inUse
		inst.defragmented = true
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
	inst.started = true
	inst.healthy = true
	inst.pod = podReady
}
