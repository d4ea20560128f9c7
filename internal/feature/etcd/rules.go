package etcd

import (
	"fmt"
	"slices"
)

// nextStep decides the next step. The first rule that returns a step wins, so each rule may assume that the rules
// before it had nothing to do. In particular, every rule after requireQuorum has a confirmed member list.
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
		awaitReadiness,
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

// recordMembers updates the member record. It runs first, so that a new member is listed by name before its pod starts,
// and loses that permission to start without data before it is promoted. Ready pods also prove that the bootstrap
// succeeded, so the first record is written even if the members are unreachable.
func recordMembers(s clusterState) step {
	if s.quorum && !s.recordUpToDate || s.unreachable && s.recordedPods == 0 {
		return step{action: writeRecord}
	}
	return step{}
}

// matchPodsToMembers makes the replica count follow the member list. Without a quorum it only scales up.
func matchPodsToMembers(s clusterState) step {
	switch {
	case s.quorum && s.replicas != s.neededPods():
		return step{action: scale, pods: s.neededPods()}
	case !s.quorum && s.replicas < s.recordedPods:
		return step{action: scale, pods: s.recordedPods}
	}
	return step{}
}

// replaceBrokenPod restarts a broken pod that has an outdated template, because the new template may fix it. It does
// nothing while a pod that has the new template is failing too, because then the new template may be the cause.
func replaceBrokenPod(s clusterState) step {
	broken := func(inst instance) bool {
		// Without a quorum, or under a CORRUPT alarm, even a good member runs without being ready.
		unreadyIsExpected := inst.pod == podRunning && (!s.quorum || s.corrupt) && s.replicas != 1
		return inst.ordinal < s.replicas && !inst.healthy && inst.pod != podReady && !unreadyIsExpected
	}
	inst, found := s.last(func(inst instance) bool { return broken(inst) && inst.outdated && inst.pod != podStopping })
	_, newTemplateFails := s.first(func(inst instance) bool {
		// The pod of a removed member fails with any template, so it says nothing about the new one.
		return broken(inst) && (!inst.outdated || inst.pod == podStopping) && inst.pod != podNoData && (inst.isMember() || !s.quorum)
	})
	if !found || newTemplateFails {
		return step{}
	}
	return step{action: restartPod, instance: inst, reason: "it is down and its template has changed"}
}

// requireQuorum stops the later rules from running while there is no quorum.
func requireQuorum(s clusterState) step {
	if s.quorum {
		return step{}
	}
	down := s.describeDown(func(inst instance) bool { return inst.ordinal < s.replicas })
	if s.recordedPods == 0 {
		return step{action: await, reason: "the cluster is not bootstrapped yet: " + down}
	}
	if s.restartedReadOnlyPods && !s.unreachable {
		return step{action: await, reason: "the members are restarting to accept writes: " + down}
	}
	down += s.recoveryAdvice()
	if _, outdated := s.first(func(inst instance) bool { return inst.outdated }); outdated || s.recordedPods != s.desiredMembers {
		return step{action: refuse, reason: "no quorum answers, so the members stay as they are: " + down}
	}
	return step{action: idle, reason: "no quorum answers: " + down}
}

// moveLeaderOffWitness keeps the leader out of the witness zone, so that writes do not take a detour through it.
func moveLeaderOffWitness(s clusterState) step {
	_, misplaced := s.first(func(inst instance) bool { return inst.leader && inst.witness })
	if inst, found := s.leaderTransferee(); misplaced && found && !inst.witness && !s.corrupt {
		return step{action: transferLeader, instance: inst, reason: "the leader is in the witness zone"}
	}
	return step{}
}

// removeUnwantedLearner removes a learner beyond the desired size, or one that may have copied corrupt data.
func removeUnwantedLearner(s clusterState) step {
	if inst, found := s.first(func(inst instance) bool { return inst.isLearner() && (inst.ordinal >= s.desiredMembers || s.corrupt) }); found {
		return step{action: removeMember, instance: inst}
	}
	return step{}
}

// removeLostMember removes a member that has lost its data, so that its ordinal can join again as a new member. Under
// its old ID it would have forgotten its votes and the writes that it acknowledged, which breaks Raft's guarantees.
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

// restartAddedMember restarts a pod that began crash-looping before its member was added, to skip the kubelet's
// back-off.
func restartAddedMember(s clusterState) step {
	if inst, found := s.first(func(inst instance) bool { return inst.isMember() && !inst.started && inst.pod == podNoData }); found {
		return step{action: restartPod, instance: inst, reason: "it may now join"}
	}
	return step{}
}

// promoteLearner promotes the learner. It blocks the later rules until then, so there is only one learner at a time.
// etcd itself rejects the promotion until the learner has caught up.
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

// grow adds the lowest missing ordinal as a learner, after deleting any volume that an earlier member left there.
func grow(s clusterState) step {
	inst, found := s.first(func(inst instance) bool { return !inst.isMember() && inst.ordinal < s.desiredMembers })
	voters := s.count(instance.isVoter)
	switch {
	case !found:
		return step{}
	case s.corrupt:
		return refuseWhileCorrupt()
	case voters > 1 && s.count(instance.isUp) < majority(voters+1):
		// etcd makes the same check: a quorum must remain if the new member fails right after its promotion.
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

// shrink removes the voting members beyond the desired size. Members that are down go first, which can only help the
// quorum.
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

// rollOut restarts outdated pods one at a time, only while all other members are ready, and the leader last. The
// StatefulSet controller's rolling update is not used, because it restarts a pod even while a lower ordinal is down.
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

// awaitVoters keeps waiting while a voting member is down, because a member that is still starting may turn out to have
// lost its data.
func awaitVoters(s clusterState) step {
	if down := s.describeDown(func(inst instance) bool { return inst.isDown() && inst.pod != podReady }); down != "" {
		return step{action: idle, reason: down + s.lostNodeAdvice()}
	}
	return step{}
}

// awaitReadiness keeps waiting while a change is held back only by pods that are not ready although their members
// respond. A leader transfer or a defragmentation can fail one readiness probe, which must not end the work halfway.
func awaitReadiness(s clusterState) step {
	isUpButUnready := func(inst instance) bool { return inst.isUp() && inst.pod == podRunning }
	unready, found := s.first(isUpButUnready)
	if !found {
		return step{}
	}
	onceReady := s
	onceReady.instances = slices.Clone(s.instances)
	for i, inst := range s.instances {
		if isUpButUnready(inst) {
			onceReady.instances[i].pod = podReady
		}
	}
	if !nextStep(onceReady).isChange() {
		return step{}
	}
	return step{action: idle, reason: "the pod of " + unready.name + " is not ready yet"}
}

func refuseQuorumRisk(s clusterState, change string) step {
	return step{action: refuse, reason: change + " would put the quorum at risk while " + s.describeDown(instance.isDown)}
}
