package etcd

import "fmt"

// next decides what to do. The first rule that has a step wins, so each can count on those before it.
func next(s state) step {
	for _, rule := range []func(state) step{
		recordMembers,
		matchPodsToMembers,
		allowWrites,
		dropSpareLearner,
		changeVersion,
		replaceBrokenPod,
		needQuorum,
		clearNoSpace,
		leadFromASite,
		removeLostMember,
		mendCorruption,
		wakeInvitedMember,
		promoteLearner,
		grow,
		shrink,
		spreadOverZones,
		rollOut,
		defragmentInTurn,
		awaitVoters,
		awaitHealth,
		awaitFormat,
		awaitCertificates,
	} {
		if p := rule(s); p.action != done {
			return p
		}
	}
	return step{}
}

// recordMembers comes first so that a new member is invited before its pod starts, and the invitation is
// withdrawn before it may vote. Ready pods prove a founding too, and it must end even if they are out of reach.
func recordMembers(s state) step {
	if s.quorum && !s.recorded || s.cutOff && s.recordedPods == 0 {
		return step{action: writeRecord}
	}
	return step{}
}

// matchPodsToMembers makes the pod count follow the member list. With no list to follow it only rises.
func matchPodsToMembers(s state) step {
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
func replaceBrokenPod(s state) step {
	broken := func(t seat) bool {
		// Without a quorum, or under a CORRUPT alarm, a sound member runs unready too.
		return t.ordinal < s.replicas && !t.healthy && t.pod != podReady && (t.pod != podRunning || s.quorum && !s.corrupt || s.replicas == 1)
	}
	t, found := s.last(func(t seat) bool { return broken(t) && t.outdated && t.pod != podStopping })
	_, suspect := s.first(func(t seat) bool {
		// The pod of a removed member fails under any template.
		return broken(t) && (!t.outdated || t.pod == podStopping) && t.pod != podEmpty && (t.isMember() || !s.quorum)
	})
	if !found || suspect {
		return step{}
	}
	return step{action: restartPod, seat: t, why: "it is down and its template has changed"}
}

func needQuorum(s state) step {
	if s.quorum {
		return step{}
	}
	troubles := s.troubles(func(t seat) bool { return t.ordinal < s.replicas })
	if s.recordedPods == 0 {
		return step{action: await, why: "the cluster is not founded yet: " + troubles}
	}
	if s.founded && !s.cutOff {
		return step{action: await, why: "the founders are starting again: " + troubles}
	}
	troubles += s.recoveryAdvice()
	if _, outdated := s.first(func(t seat) bool { return t.outdated }); outdated || s.recordedPods != s.want {
		return step{action: refuse, why: "no quorum answers, so the members stay as they are: " + troubles}
	}
	return step{action: idle, why: "no quorum answers: " + troubles}
}

// leadFromASite keeps writes from detouring through the witness zone.
func leadFromASite(s state) step {
	_, misplaced := s.first(func(t seat) bool { return t.leader && t.witness })
	if t, found := s.successor(); misplaced && found && !t.witness && !s.corrupt {
		return step{action: moveLeader, seat: t, why: "the leader is in the witness zone"}
	}
	return step{}
}

// dropSpareLearner also drops one that may have copied corrupt data.
func dropSpareLearner(s state) step {
	if t, found := s.first(func(t seat) bool { return t.isLearner() && (t.ordinal >= s.want || s.corrupt) }); found {
		return step{action: remove, seat: t}
	}
	return step{}
}

// removeLostMember frees the ordinal to join afresh. Under its old ID the member would have forgotten its
// votes and the writes that it acknowledged.
func removeLostMember(s state) step {
	t, found := s.first(func(t seat) bool { return t.isMember() && t.started && !t.healthy && t.pod == podEmpty })
	if !found {
		return step{}
	}
	if t.isVoter() && s.count(seat.isUp) < majority(s.count(seat.isVoter)-1) {
		return refusal(s, "replacing "+t.name)
	}
	return step{action: remove, seat: t, why: "it has lost its data"}
}

// wakeInvitedMember spares a pod that started before its invitation the rest of its back-off.
func wakeInvitedMember(s state) step {
	if t, found := s.first(func(t seat) bool { return t.isMember() && !t.started && t.pod == podEmpty }); found {
		return step{action: restartPod, seat: t, why: "it may now join"}
	}
	return step{}
}

// promoteLearner holds back all other growth, so there is one learner at a time. etcd itself refuses
// until the learner has caught up.
func promoteLearner(s state) step {
	t, found := s.first(seat.isLearner)
	if !found {
		return step{}
	}
	if !t.started || !t.healthy {
		return step{action: await, seat: t, why: "learner " + s.troubles(seat.isLearner) + s.lostPlaceAdvice()}
	}
	if other, taken := s.first(func(t seat) bool { return t.isVoter() && t.witness }); taken && t.witness {
		return step{action: refuse, why: fmt.Sprintf(
			"%s stays a learner, since %s already votes in the witness zone: unset witnessZone, or make room in a site "+
				"that has fewer than %d members, or in a new one, and then delete its claim and its pod", t.name, other.name, s.zoneLimit())}
	}
	if s.count(seat.isUp)+1 < majority(s.count(seat.isVoter)+1) {
		return refusal(s, "promoting "+t.name)
	}
	return step{action: promote, seat: t}
}

func grow(s state) step {
	t, found := s.first(func(t seat) bool { return !t.isMember() && t.ordinal < s.want })
	voters := s.count(seat.isVoter)
	switch {
	case !found:
		return step{}
	case s.corrupt:
		return corruption()
	case voters > 1 && s.count(seat.isUp) < majority(voters+1):
		// etcd asks the same: a quorum must remain if the newcomer fails as soon as it votes.
		return refusal(s, "adding "+t.name)
	case t.volume == volumeUsed:
		return step{action: clearVolume, seat: t}
	case t.volume == volumeDeleting && t.pod > podStopping:
		return step{action: restartPod, seat: t, why: "it holds its former volume"}
	case t.volume == volumeDeleting || t.pod == podStopping:
		return step{action: await, seat: t, why: "the former pod or volume of " + t.name + " is still being deleted"}
	}
	return step{action: addLearner, seat: t}
}

// shrink takes those that are down first, which can only help the quorum.
func shrink(s state) step {
	leaving := func(t seat) bool { return t.isVoter() && t.ordinal >= s.want }
	t, found := s.last(func(t seat) bool { return leaving(t) && !t.healthy })
	if !found {
		t, found = s.last(leaving)
	}
	staying := s.count(func(t seat) bool { return t.isUp() && !leaving(t) })
	remaining := s.count(func(other seat) bool { return other.isUp() && other.ordinal != t.ordinal })
	switch {
	case !found:
		return step{}
	case s.corrupt:
		return corruption()
	case staying < majority(s.want) || remaining < majority(s.count(seat.isVoter)-1):
		return refusal(s, fmt.Sprintf("shrinking to %d", s.want))
	case t.leader:
		successor, _ := s.successor()
		return step{action: moveLeader, seat: successor}
	}
	return step{action: remove, seat: t}
}

// rollOut restarts one pod at a time, while all others serve, and the leader's last. The StatefulSet
// controller's rolling update would restart one pod while a lower one is down.
func rollOut(s state) step {
	if !s.synced {
		return step{action: await, why: "the StatefulSet controller has not seen the latest change"}
	}
	t, found := s.nextInTurn(func(t seat) bool { return t.outdated })
	if !found {
		return step{}
	}
	if troubles := s.troubles(seat.isUnready); troubles != "" {
		return step{action: await, seat: t, why: t.name + " is not restarted while " + troubles + s.lostPlaceAdvice()}
	}
	return s.afterHandover(step{action: restartPod, seat: t, why: "its template has changed"})
}

// awaitVoters keeps watch, since a member that is still starting may turn out to have lost its data.
func awaitVoters(s state) step {
	if troubles := s.troubles(func(t seat) bool { return t.isDown() && t.pod != podReady }); troubles != "" {
		return step{action: idle, why: troubles + s.lostPlaceAdvice()}
	}
	return step{}
}

func refusal(s state, change string) step {
	return step{action: refuse, why: change + " would put the quorum at risk while " + s.troubles(seat.isDown)}
}
