package etcd

import (
	"fmt"
	"slices"
)

// maxVotersPerZone is how many voters a zone may have, so that the others are a quorum without it.
func (s clusterState) maxVotersPerZone() int { return max(1, s.desiredMembers/2) }

func (s clusterState) votersIn(zone string) int {
	return s.count(func(inst instance) bool { return inst.isVoter() && inst.zone == zone })
}

// overloaded reports a voter whose zone the quorum depends on.
func (s clusterState) inQuorumCriticalZone(inst instance) bool {
	return s.witnessZone != "" && inst.isVoter() && inst.zone != "" && s.votersIn(inst.zone) > s.maxVotersPerZone()
}

// crowded reports a voter whose zone has more than its share.
func (s clusterState) inCrowdedZone(inst instance) bool {
	return s.inQuorumCriticalZone(inst) || inst.isVoter() && inst.witness && s.votersIn(inst.zone) > 1
}

// hasZoneWithRoom reports whether a zone that pods can go to has less than its share.
func (s clusterState) hasZoneWithRoom() bool {
	return slices.ContainsFunc(s.schedulableZones, func(zone string) bool {
		return s.votersIn(zone) == 0 || zone != s.witnessZone && s.votersIn(zone) < s.maxVotersPerZone()
	})
}

// spreadOverZones has the scheduler place a crowded member anew. One whose volume holds it back is replaced
// if the quorum depends on its zone, or if it can no longer run there.
func spreadOverZones(s clusterState) step {
	if s.witnessZone == "" || s.corrupt || !s.hasZoneWithRoom() {
		return step{}
	}
	inst, found := s.first(func(inst instance) bool {
		return inst.isVoter() && inst.relocationFailed && (inst.unschedulable || s.inQuorumCriticalZone(inst))
	})
	if found && s.count(func(other instance) bool { return other.isUnready() && other.ordinal != inst.ordinal }) == 0 {
		return s.removeAfterLeaderTransfer(inst, instance.isUp, "its volume cannot leave a zone that has too many members")
	}
	if inst, found = s.nextToDisrupt(s.inQuorumCriticalZone); !found {
		inst, found = s.nextToDisrupt(s.inCrowdedZone)
	}
	if !found || s.count(func(inst instance) bool { return inst.relocationFailed }) > 0 || s.count(instance.isUnready) > 0 {
		return step{}
	}
	return step{action: relocate, instance: inst, reason: fmt.Sprintf("zone %s has %d of %d voters", inst.zone, s.votersIn(inst.zone), s.count(instance.isVoter))}
}

// lostNodeAdvice is for a member that has nowhere to run. It must be given only while a quorum holds the data.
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
