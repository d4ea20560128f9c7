package etcd

import (
	"fmt"
	"slices"
)

// zoneLimit is how many voters a zone may have, so that the others are a quorum without it.
func (s state) zoneLimit() int { return max(1, s.want/2) }

func (s state) votersIn(zone string) int {
	return s.count(func(t seat) bool { return t.isVoter() && t.zone == zone })
}

// overloaded reports a voter whose zone the quorum depends on.
func (s state) overloaded(t seat) bool {
	return s.witnessZone != "" && t.isVoter() && t.zone != "" && s.votersIn(t.zone) > s.zoneLimit()
}

// crowded reports a voter whose zone has more than its share.
func (s state) crowded(t seat) bool {
	return s.overloaded(t) || t.isVoter() && t.witness && s.votersIn(t.zone) > 1
}

// hasVacancy reports whether a zone that pods can go to has less than its share.
func (s state) hasVacancy() bool {
	return slices.ContainsFunc(s.openZones, func(zone string) bool {
		return s.votersIn(zone) == 0 || zone != s.witnessZone && s.votersIn(zone) < s.zoneLimit()
	})
}

// spreadOverZones has the scheduler place a crowded member anew. One whose volume holds it back is replaced
// if the quorum depends on its zone, or if it can no longer run there.
func spreadOverZones(s state) step {
	if s.witnessZone == "" || s.corrupt || !s.hasVacancy() {
		return step{}
	}
	t, found := s.first(func(t seat) bool { return t.isVoter() && t.unmoved && (t.unscheduled || s.overloaded(t)) })
	if found && s.count(func(other seat) bool { return other.isUnready() && other.ordinal != t.ordinal }) == 0 {
		return s.removal(t, seat.isUp, "its volume cannot leave a zone that has too many members")
	}
	if t, found = s.nextInTurn(s.overloaded); !found {
		t, found = s.nextInTurn(s.crowded)
	}
	if !found || s.count(func(t seat) bool { return t.unmoved }) > 0 || s.count(seat.isUnready) > 0 {
		return step{}
	}
	return step{action: relocate, seat: t, why: fmt.Sprintf("zone %s has %d of %d voters", t.zone, s.votersIn(t.zone), s.count(seat.isVoter))}
}

// lostPlaceAdvice is for a member that has nowhere to run. It must be given only while a quorum holds the data.
func (s state) lostPlaceAdvice() string {
	if s.count(func(t seat) bool { return t.isMember() && (t.unscheduled || t.stranded) }) == 0 {
		return ""
	}
	advice := ". If its machine or site is gone for good, "
	if s.witnessZone != "" && !s.hasVacancy() {
		advice += "add nodes in another zone or unset witnessZone, and then "
	}
	return advice + "delete its Node, its claim and its pod: the quorum has its data"
}
