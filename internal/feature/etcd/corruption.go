package etcd

// repairCorruption replaces the members whose data a majority contradicts, and then lets etcd serve again. The
// alarm alone does not tell which they are: a corrupt leader raises it against a sound follower.
func repairCorruption(s clusterState) step {
	sound, found := s.majorityHash()
	if !s.corrupt || !found {
		return step{}
	}
	agrees := func(inst instance) bool { return inst.isUp() && inst.hash == sound }
	voters, agreeing := s.count(instance.isVoter), s.count(agrees)

	if inst, found := s.nextToDisrupt(func(inst instance) bool { return inst.healthy && inst.hash != "" && inst.hash != sound }); found {
		return s.removeAfterLeaderTransfer(inst, agrees, "its data differs from that of the majority")
	}
	// The hashes cover only the keys, so the alarm is believed unless another member, heard or not, may explain it.
	unexplained := agreeing == voters && voters >= max(3, s.desiredMembers)
	if inst, found := s.nextToDisrupt(func(inst instance) bool { return inst.namedInCorruptAlarm && (!agrees(inst) || unexplained) }); found {
		return s.removeAfterLeaderTransfer(inst, agrees, "etcd has found it corrupt")
	}
	if agreeing == voters || agreeing == s.count(instance.isUp) && s.count(func(inst instance) bool { return inst.namedInCorruptAlarm }) == 0 {
		return step{action: disarmCorrupt, reason: "the members hold the same data"}
	}
	return step{}
}

// majorityHash is that of the data which a majority of the voters holds. A lone member has nobody to vouch for it.
func (s clusterState) majorityHash() (string, bool) {
	inst, found := s.first(func(inst instance) bool {
		holders := s.count(func(other instance) bool { return other.isUp() && other.hash == inst.hash })
		return inst.hash != "" && holders >= max(2, majority(s.count(instance.isVoter)))
	})
	return inst.hash, found
}

// contradicted reports a member that is not known to hold the data on which a majority agrees, under a CORRUPT alarm.
func (s clusterState) differsFromMajority(inst instance) bool {
	sound, found := s.majorityHash()
	return found && inst.hash != sound
}

// removal takes a voter out, once one that is fit has taken over as the leader.
func (s clusterState) removeAfterLeaderTransfer(inst instance, fit func(instance) bool, reason string) step {
	if transferee, found := s.first(func(other instance) bool { return fit(other) && !other.leader }); inst.leader && found {
		return step{action: transferLeader, instance: transferee}
	}
	return step{action: removeMember, instance: inst, reason: reason}
}

func refuseWhileCorrupt() step {
	return step{action: refuse, reason: corruptMessage}
}
