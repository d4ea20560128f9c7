package etcd

import "fmt"

// next decides what to do. The first rule that has a step wins, so each can count on those before it.
func nextStep(s clusterState) step {
	for _, rule := range []func(clusterState) step{
		recordMembers,
		matchPodsToMembers,
		finishBootstrap,
		removeUnwantedLearner,
		changeVersion,
		replaceBrokenPod,
		requireQuorum,
		clearNoSpace,
		moveLeaderOffWitness,
		removeLostMember,
		repairCorruption,
		restartAddedMember,
		promoteLearner,
		grow,
		shrink,
		spreadOverZones,
		rollOut,
		defragmentMembers,
		awaitVoters,
		awaitHealth,
		awaitStorageVersion,
		awaitCertificates,
	} {
		if st := rule(s); st.action != done {
			return st
		}
	}
	return step{}
}

// recordMembers comes first so that a new member is invited before its pod starts, and the invitation is
// withdrawn before it may vote. Ready pods prove a founding too, and it must end even if they are out of reach.
func recordMembers(s clusterState) step {
	if s.quorum && !s.recordUpToDate || s.unreachable && s.recordedPods == 0 {
		return step{action: writeRecord}
	}
	return step{}
}

// matchPodsToMembers makes the pod count follow the member list. With no list to follow it only rises.
func matchPodsToMembers(s clusterState) step {
	switch {
	case s.quorum && s.replicas != s.neededPods():
		return step{action: scale, pods: s.neededPods()}
	case !s.quorum && s.replicas < s.recordedPods:
		return step{action: scale, pods: s.recordedPods}
	}
	return step{}
}

// replaceBrokenPod gives the new template to a pod that is of no use as it is, since it may be the cure.
// That stops while a pod that has the new template is failing, since it may be the cause.
func replaceBrokenPod(s clusterState) step {
	broken := func(inst instance) bool {
		// Without a quorum, or under a CORRUPT alarm, a sound member runs unready too.
		return inst.ordinal < s.replicas && !inst.healthy && inst.pod != podReady && (inst.pod != podRunning || s.quorum && !s.corrupt || s.replicas == 1)
	}
	inst, found := s.last(func(inst instance) bool { return broken(inst) && inst.outdated && inst.pod != podStopping })
	_, suspect := s.first(func(inst instance) bool {
		// The pod of a removed member fails under any template.
		return broken(inst) && (!inst.outdated || inst.pod == podStopping) && inst.pod != podNoData && (inst.isMember() || !s.quorum)
	})
	if !found || suspect {
		return step{}
	}
	return step{action: restartPod, instance: inst, reason: "it is down and its template has changed"}
}

func requireQuorum(s clusterState) step {
	if s.quorum {
		return step{}
	}
	down := s.describeDown(func(inst instance) bool { return inst.ordinal < s.replicas })
	if s.recordedPods == 0 {
		return step{action: await, reason: "the cluster is not founded yet: " + down}
	}
	if s.restartedReadOnlyPods && !s.unreachable {
		return step{action: await, reason: "the founders are starting again: " + down}
	}
	down += s.recoveryAdvice()
	if _, outdated := s.first(func(inst instance) bool { return inst.outdated }); outdated || s.recordedPods != s.desiredMembers {
		return step{action: refuse, reason: "no quorum answers, so the members stay as they are: " + down}
	}
	return step{action: idle, reason: "no quorum answers: " + down}
}

// moveLeaderOffWitness keeps writes from detouring through the witness zone.
func moveLeaderOffWitness(s clusterState) step {
	_, misplaced := s.first(func(inst instance) bool { return inst.leader && inst.witness })
	if inst, found := s.leaderTransferee(); misplaced && found && !inst.witness && !s.corrupt {
		return step{action: transferLeader, instance: inst, reason: "the leader is in the witness zone"}
	}
	return step{}
}

// removeUnwantedLearner also drops one that may have copied corrupt data.
func removeUnwantedLearner(s clusterState) step {
	if inst, found := s.first(func(inst instance) bool { return inst.isLearner() && (inst.ordinal >= s.desiredMembers || s.corrupt) }); found {
		return step{action: removeMember, instance: inst}
	}
	return step{}
}

// removeLostMember frees the ordinal to join afresh. Under its old ID the member would have forgotten its
// votes and the writes that it acknowledged.
func removeLostMember(s clusterState) step {
	inst, found := s.first(func(inst instance) bool {
		return inst.isMember() && inst.started && !inst.healthy && inst.pod == podNoData
	})
	if !found {
		return step{}
	}
	if inst.isVoter() && s.count(instance.isUp) < majority(s.count(instance.isVoter)-1) {
		return refuseQuorumRisk(s, "replacing "+inst.name)
	}
	return step{action: removeMember, instance: inst, reason: "it has lost its data"}
}

// restartAddedMember spares a pod that started before its invitation the rest of its back-off.
func restartAddedMember(s clusterState) step {
	if inst, found := s.first(func(inst instance) bool { return inst.isMember() && !inst.started && inst.pod == podNoData }); found {
		return step{action: restartPod, instance: inst, reason: "it may now join"}
	}
	return step{}
}

// promoteLearner holds back all other growth, so there is one learner at a time. etcd itself refuses
// until the learner has caught up.
func promoteLearner(s clusterState) step {
	inst, found := s.first(instance.isLearner)
	if !found {
		return step{}
	}
	if !inst.started || !inst.healthy {
		return step{action: await, instance: inst, reason: "learner " + s.describeDown(instance.isLearner) + s.lostNodeAdvice()}
	}
	if other, taken := s.first(func(inst instance) bool { return inst.isVoter() && inst.witness }); taken && inst.witness {
		return step{action: refuse, reason: fmt.Sprintf(
			"%s stays a learner, since %s already votes in the witness zone: unset witnessZone, or make room in a site "+
				"that has fewer than %d members, or in a new one, and then delete its claim and its pod", inst.name, other.name, s.maxVotersPerZone())}
	}
	if s.count(instance.isUp)+1 < majority(s.count(instance.isVoter)+1) {
		return refuseQuorumRisk(s, "promoting "+inst.name)
	}
	return step{action: promote, instance: inst}
}

func grow(s clusterState) step {
	inst, found := s.first(func(inst instance) bool { return !inst.isMember() && inst.ordinal < s.desiredMembers })
	voters := s.count(instance.isVoter)
	switch {
	case !found:
		return step{}
	case s.corrupt:
		return refuseWhileCorrupt()
	case voters > 1 && s.count(instance.isUp) < majority(voters+1):
		// etcd asks the same: a quorum must remain if the newcomer fails as soon as it votes.
		return refuseQuorumRisk(s, "adding "+inst.name)
	case inst.volume == volumeUsed:
		return step{action: deleteClaimOfRemovedMember, instance: inst}
	case inst.volume == volumeDeleting && inst.pod > podStopping:
		return step{action: restartPod, instance: inst, reason: "it holds its former volume"}
	case inst.volume == volumeDeleting || inst.pod == podStopping:
		return step{action: await, instance: inst, reason: "the former pod or volume of " + inst.name + " is still being deleted"}
	}
	return step{action: addLearner, instance: inst}
}

// shrink takes those that are down first, which can only help the quorum.
func shrink(s clusterState) step {
	leaving := func(inst instance) bool { return inst.isVoter() && inst.ordinal >= s.desiredMembers }
	inst, found := s.last(func(inst instance) bool { return leaving(inst) && !inst.healthy })
	if !found {
		inst, found = s.last(leaving)
	}
	staying := s.count(func(inst instance) bool { return inst.isUp() && !leaving(inst) })
	remaining := s.count(func(other instance) bool { return other.isUp() && other.ordinal != inst.ordinal })
	switch {
	case !found:
		return step{}
	case s.corrupt:
		return refuseWhileCorrupt()
	case staying < majority(s.desiredMembers) || remaining < majority(s.count(instance.isVoter)-1):
		return refuseQuorumRisk(s, fmt.Sprintf("shrinking to %d", s.desiredMembers))
	case inst.leader:
		transferee, _ := s.leaderTransferee()
		return step{action: transferLeader, instance: transferee}
	}
	return step{action: removeMember, instance: inst}
}

// rollOut restarts one pod at a time, while all others serve, and the leader's last. The StatefulSet
// controller's rolling update would restart one pod while a lower one is down.
func rollOut(s clusterState) step {
	if !s.templateObserved {
		return step{action: await, reason: "the StatefulSet controller has not seen the latest change"}
	}
	inst, found := s.nextToDisrupt(func(inst instance) bool { return inst.outdated })
	if !found {
		return step{}
	}
	if down := s.describeDown(instance.isUnready); down != "" {
		return step{action: await, instance: inst, reason: inst.name + " is not restarted while " + down + s.lostNodeAdvice()}
	}
	return s.afterLeaderTransfer(step{action: restartPod, instance: inst, reason: "its template has changed"})
}

// awaitVoters keeps watch, since a member that is still starting may turn out to have lost its data.
func awaitVoters(s clusterState) step {
	if down := s.describeDown(func(inst instance) bool { return inst.isDown() && inst.pod != podReady }); down != "" {
		return step{action: idle, reason: down + s.lostNodeAdvice()}
	}
	return step{}
}

func refuseQuorumRisk(s clusterState, change string) step {
	return step{action: refuse, reason: change + " would put the quorum at risk while " + s.describeDown(instance.isDown)}
}
