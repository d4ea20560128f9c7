package etcd

// mendCorruption replaces the members whose data a majority contradicts, and then lets etcd serve again. The
// alarm alone does not tell which they are: a corrupt leader raises it against a sound follower.
func mendCorruption(s state) step {
	sound, found := s.majorityHash()
	if !s.corrupt || !found {
		return step{}
	}
	agrees := func(t seat) bool { return t.isUp() && t.hash == sound }
	voters, agreeing := s.count(seat.isVoter), s.count(agrees)

	if t, found := s.nextInTurn(func(t seat) bool { return t.healthy && t.hash != "" && t.hash != sound }); found {
		return s.removal(t, agrees, "its data differs from that of the majority")
	}
	// The hashes cover only the keys, so the alarm is believed unless another member, heard or not, may explain it.
	unexplained := agreeing == voters && voters >= max(3, s.want)
	if t, found := s.nextInTurn(func(t seat) bool { return t.accused && (!agrees(t) || unexplained) }); found {
		return s.removal(t, agrees, "etcd has found it corrupt")
	}
	if agreeing == voters || agreeing == s.count(seat.isUp) && s.count(func(t seat) bool { return t.accused }) == 0 {
		return step{action: disarmCorrupt, why: "the members hold the same data"}
	}
	return step{}
}

// majorityHash is that of the data which a majority of the voters holds. A lone member has nobody to vouch for it.
func (s state) majorityHash() (string, bool) {
	t, found := s.first(func(t seat) bool {
		holders := s.count(func(other seat) bool { return other.isUp() && other.hash == t.hash })
		return t.hash != "" && holders >= max(2, majority(s.count(seat.isVoter)))
	})
	return t.hash, found
}

// contradicted reports a member that is not known to hold the data on which a majority agrees, under a CORRUPT alarm.
func (s state) contradicted(t seat) bool {
	sound, found := s.majorityHash()
	return found && t.hash != sound
}

// removal takes a voter out, once one that is fit has taken over as the leader.
func (s state) removal(t seat, fit func(seat) bool, why string) step {
	if successor, found := s.first(func(other seat) bool { return fit(other) && !other.leader }); t.leader && found {
		return step{action: moveLeader, seat: successor}
	}
	return step{action: remove, seat: t, why: why}
}

func corruption() step {
	return step{action: refuse, why: corruptAlarm}
}
