package etcd

// repairCorruption removes the members whose data differs from the majority's, and then disarms the CORRUPT alarm.
// It compares hashes because the alarm can name the wrong member: a corrupt leader raises it against a good follower.
func repairCorruption(s clusterState) step {
	goodHash, found := s.majorityHash()
	if !s.corrupt || !found {
		return step{}
	}
	agrees := func(inst instance) bool { return inst.isUp() && inst.hash == goodHash }
	differs := func(inst instance) bool { return inst.healthy && inst.hash != "" && inst.hash != goodHash }
	if inst, found := s.nextToDisrupt(differs); found {
		return s.removeAfterLeaderTransfer(inst, agrees, "its data differs from that of the majority")
	}

	// The hashes cover only the keys, so a member can be corrupt although its hash matches. Trust the alarm when no
	// other member, including one that is down or already removed, could have caused it.
	voters, agreeing := s.count(instance.isVoter), s.count(agrees)
	noOtherCause := agreeing == voters && voters >= max(3, s.desiredMembers)
	isCorrupt := func(inst instance) bool { return inst.namedInCorruptAlarm && (!agrees(inst) || noOtherCause) }
	if inst, found := s.nextToDisrupt(isCorrupt); found {
		return s.removeAfterLeaderTransfer(inst, agrees, "etcd has found it corrupt")
	}

	namesNoMember := s.count(func(inst instance) bool { return inst.namedInCorruptAlarm }) == 0
	if agreeing == voters || agreeing == s.count(instance.isUp) && namesNoMember {
		return step{action: disarmCorrupt, reason: "the members hold the same data"}
	}
	return step{}
}

// majorityHash returns the hash that a majority of the voting members report. At least two must agree, because a single
// member cannot confirm its own data.
func (s clusterState) majorityHash() (string, bool) {
	inst, found := s.first(func(inst instance) bool {
		holders := s.count(func(other instance) bool { return other.isUp() && other.hash == inst.hash })
		return inst.hash != "" && holders >= max(2, majority(s.count(instance.isVoter)))
	})
	return inst.hash, found
}

// differsFromMajority reports whether a majority agrees on a hash that this member has not reported. Hashes are read
// only under a CORRUPT alarm.
func (s clusterState) differsFromMajority(inst instance) bool {
	sound, found := s.majorityHash()
	return found && inst.hash != sound
}

func refuseWhileCorrupt() step {
	return step{action: refuse, reason: corruptMessage}
}
