package etcd

import (
	"fmt"
	"slices"
)

// maxVotersPerZone is the most voting members that a zone may have, so that the others keep a quorum if the zone fails.
func (s clusterState) maxVotersPerZone() int { return max(1, s.desiredMembers/2) }

func (s clusterState) votersIn(zone string) int {
	return s.count(func(inst instance) bool { return inst.isVoter() && inst.zone == zone })
}

// inQuorumCriticalZone reports whether the instance is a voting member in a zone whose failure would cost the quorum.
func (s clusterState) inQuorumCriticalZone(inst instance) bool {
	return s.witnessZone != "" && inst.isVoter() && inst.zone != "" && s.votersIn(inst.zone) > s.maxVotersPerZone()
}

// inCrowdedZone also counts a voting member that shares the witness zone with another.
func (s clusterState) inCrowdedZone(inst instance) bool {
	return s.inQuorumCriticalZone(inst) || inst.isVoter() && inst.witness && s.votersIn(inst.zone) > 1
}

// hasZoneWithRoom reports whether a schedulable zone could take another voting member.
func (s clusterState) hasZoneWithRoom() bool {
	return slices.ContainsFunc(s.schedulableZones, func(zone string) bool {
		return s.votersIn(zone) == 0 || zone != s.witnessZone && s.votersIn(zone) < s.maxVotersPerZone()
	})
}

// spreadOverZones evicts a member from a crowded zone, so that the scheduler places it elsewhere. If a zonal volume
// keeps the member from moving, it is replaced, but only if the quorum depends on its zone or its pod cannot run.
func spreadOverZones(s clusterState) step {
	if s.witnessZone == "" || s.corrupt || !s.hasZoneWithRoom() {
		return step{}
	}
	stuck, found := s.first(func(inst instance) bool {
		return inst.isVoter() && inst.relocationFailed && (inst.unschedulable || s.inQuorumCriticalZone(inst))
	})
	othersReady := s.count(func(other instance) bool { return other.isUnready() && other.ordinal != stuck.ordinal }) == 0
	if found && othersReady {
		return s.removeAfterLeaderTransfer(stuck, instance.isUp, "its volume cannot leave a zone that has too many members")
	}

	inst, found := s.nextToDisrupt(s.inQuorumCriticalZone)
	if !found {
		inst, found = s.nextToDisrupt(s.inCrowdedZone)
	}
	recentlyFailed := s.count(func(inst instance) bool { return inst.relocationFailed }) > 0
	if !found || recentlyFailed || s.count(instance.isUnready) > 0 {
		return step{}
	}
	reason := fmt.Sprintf("zone %s has %d of %d voters", inst.zone, s.votersIn(inst.zone), s.count(instance.isVoter))
	return step{action: relocate, instance: inst, reason: reason}
}

// lostNodeAdvice tells the user how to replace a member that has nowhere to run. It suggests deleting a claim, so
// callers must use it only while a quorum holds the data.
func (s clusterState) lostNodeAdvice() string {
	if s.count(func(inst instance) bool { return inst.isMember() && (inst.unschedulable || inst.stuckTerminating) }) == 0 {
		return ""
	}
	advice := ". If its machine or site is gone for good, "
	if s.witnessZone != "" && !s.hasZoneWithRoom() {
		advice += "add nodes in another zone or unset witnessZone, and then "
	}
	return advice + "delete its Node, its claim and its pod: the quorum has its data"
}
