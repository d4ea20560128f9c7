package etcd

import (
	"fmt"
	"strings"
)

const (
	noSpaceAlarm = "etcd has raised a NOSPACE alarm, and refuses writes: raise quotaBytes, or delete keys and compact. " +
		"Once there is room, an apply or the operator clears it"
	corruptAlarm = "etcd has raised a CORRUPT alarm, and serves no keys. " +
		"Once a majority of the members agrees on the data, an apply or the operator replaces the others; if none does, restore a backup"
	openFounding     = "the founding has not ended, so a member that lost its volume could start again empty: apply again"
	readOnlyFounding = "the founding has not ended, so etcd refuses writes: apply again"
)

// faults are what is wrong with a cluster that has a quorum, though each of its pods may be ready.
func (s state) faults() []string {
	var faults []string
	if s.corrupt {
		faults = append(faults, corruptAlarm)
	}
	if s.noSpace {
		faults = append(faults, noSpaceAlarm)
	}
	if t, found := s.first(s.overloaded); found && s.count(seat.isVoter) == s.want {
		faults = append(faults, fmt.Sprintf("zone %s has %d of %d voters, so the quorum would go with it. "+
			"Once another zone has a node for one, an apply or the operator moves it", t.zone, s.votersIn(t.zone), s.want))
	}
	return faults
}

// problems are all that keeps the cluster from being healthy, and failed is whether that is more than a change
// under way. They quote no pod, whose words may hold a secret.
func (s state) problems() (problems []string, failed bool) {
	switch {
	case s.count(seat.isReadOnly) > 0 && (s.quorum || s.cutOff):
		return []string{readOnlyFounding}, true
	case s.recordedPods == 0 && (s.quorum || s.cutOff):
		return append(s.faults(), openFounding), true
	case s.recordedPods == 0:
		return []string{"the cluster is not founded yet"}, false
	case s.cutOff:
		return nil, false // Ready pods have a quorum.
	case !s.quorum:
		return []string{"no quorum answers" + s.recoveryAdvice()}, true
	}
	problems = s.faults()
	failed = len(problems) > 0
	if up := s.count(func(t seat) bool { return t.isUp() || t.isVoter() && t.pod == podReady }); up < s.want {
		problems = append(problems, fmt.Sprintf("%d of %d members are up and vote", up, s.want))
	}
	return problems, failed
}

func (s state) lostMembers() int {
	return s.count(func(t seat) bool { return t.ordinal < s.recordedPods && t.pod == podEmpty })
}

// recoveryAdvice is for a cluster with no quorum, where any claim may hold the last copy of a write.
func (s state) recoveryAdvice() string {
	lost := s.lostMembers()
	switch {
	case lost >= s.recordedPods:
		return ". Every member has lost its data, so restore a backup: " + s.restoreCommand + "DIR|s3://BUCKET/PREFIX"
	case s.recordedPods-lost < majority(s.recordedPods):
		var survivors []string
		for _, t := range s.seats[:s.recordedPods] {
			if t.pod != podEmpty {
				survivors = append(survivors, t.name)
			}
		}
		return ". A majority has lost its data, so keep the claim of " + strings.Join(survivors, " and ") + ", which may hold the last copy, " +
			"and run: " + s.restoreCommand + Survivor
	}
	return ". Delete no claim: it may hold the last copy. If a majority is lost for good, run: " + s.restoreCommand + Survivor
}

// awaitHealth keeps a wait from ending well on a cluster that does not.
func awaitHealth(s state) step {
	if faults := s.faults(); len(faults) > 0 {
		return step{action: idle, why: strings.Join(faults, "; ")}
	}
	return step{}
}
