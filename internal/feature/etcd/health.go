package etcd

import (
	"fmt"
	"strings"
)

const (
	noSpaceMessage = "etcd has raised a NOSPACE alarm, and refuses writes: raise quotaBytes, or delete keys and compact. " +
		"Once there is room, an apply or the operator clears it"
	corruptMessage = "etcd has raised a CORRUPT alarm, and serves no keys. " +
		"Once a majority of the members agrees on the data, an apply or the operator replaces the others; if none does, restore a backup"
	unrecordedBootstrapMessage = "the bootstrap has not finished, so a member that lost its volume could start again empty: apply again"
	readOnlyBootstrapMessage   = "the bootstrap has not finished, so etcd refuses writes: apply again"
)

// clusterFaults lists what is wrong with a cluster that has a quorum. All of its pods may still be ready.
func (s clusterState) clusterFaults() []string {
	var faults []string
	if s.corrupt {
		faults = append(faults, corruptMessage)
	}
	if s.noSpace {
		faults = append(faults, noSpaceMessage)
	}
	if inst, found := s.first(s.inQuorumCriticalZone); found && s.count(instance.isVoter) == s.desiredMembers {
		faults = append(faults, fmt.Sprintf("zone %s has %d of %d voters, so the quorum would go with it. "+
			"Once another zone has a node for one, an apply or the operator moves it", inst.zone, s.votersIn(inst.zone), s.desiredMembers))
	}
	return faults
}

// healthProblems lists everything that keeps the cluster from being healthy. failed is false if the cause is only a
// change in progress. The messages never quote a pod's log or status, which could contain a secret.
func (s clusterState) healthProblems() (problems []string, failed bool) {
	switch {
	case s.count(instance.isReadOnly) > 0 && (s.quorum || s.unreachable):
		return []string{readOnlyBootstrapMessage}, true
	case s.recordedPods == 0 && (s.quorum || s.unreachable):
		return append(s.clusterFaults(), unrecordedBootstrapMessage), true
	case s.recordedPods == 0:
		return []string{"the cluster is not bootstrapped yet"}, false
	case s.unreachable:
		return nil, false // A pod is ready only while its member has a quorum.
	case !s.quorum:
		return []string{"no quorum answers" + s.recoveryAdvice()}, true
	}
	problems = s.clusterFaults()
	failed = len(problems) > 0
	up := s.count(func(inst instance) bool { return inst.isUp() || inst.isVoter() && inst.pod == podReady })
	if up < s.desiredMembers {
		problems = append(problems, fmt.Sprintf("%d of %d members are up and vote", up, s.desiredMembers))
	}
	return problems, failed
}

func (s clusterState) countMembersWithoutData() int {
	return s.count(func(inst instance) bool { return inst.ordinal < s.recordedPods && inst.pod == podNoData })
}

// recoveryAdvice tells the user how to recover a cluster without a quorum. It never suggests deleting a claim, because
// any claim may hold the last copy of a write.
func (s clusterState) recoveryAdvice() string {
	lost := s.countMembersWithoutData()
	switch {
	case lost >= s.recordedPods:
		return ". Every member has lost its data, so restore a backup: " + s.restoreCommand + "DIR|s3://BUCKET/PREFIX"
	case s.recordedPods-lost < majority(s.recordedPods):
		var survivors []string
		for _, inst := range s.instances[:s.recordedPods] {
			if inst.pod != podNoData {
				survivors = append(survivors, inst.name)
			}
		}
		return ". A majority has lost its data, so keep the claim of " + strings.Join(survivors, " and ") + ", which may hold the last copy, " +
			"and run: " + s.restoreCommand + Survivor
	}
	return ". Delete no claim: it may hold the last copy. If a majority is lost for good, run: " + s.restoreCommand + Survivor
}

// awaitHealth keeps an apply from reporting success while the cluster has a fault.
func awaitHealth(s clusterState) step {
	if faults := s.clusterFaults(); len(faults) > 0 {
		return step{action: idle, reason: strings.Join(faults, "; ")}
	}
	return step{}
}
