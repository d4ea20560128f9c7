package etcd

import (
	"fmt"
)

// action is the kind of a step. The zero value, done, means that a rule has nothing to do.
type action int

const (
	done action = iota

	// These three change nothing. Resize observes again, because the cause may be temporary.
	await  // a change is under way
	idle   // no change is due, but the cluster is not fully healthy
	refuse // the change that is due is not safe

	// The rest are changes. isChange relies on writeRecord being the first of them.
	writeRecord
	scale
	addLearner
	promote
	transferLeader
	removeMember
	deleteClaimOfRemovedMember
	restartPod
	relocate
	defragment
	disarmNoSpace
	disarmCorrupt
	enableDowngrade
	cancelDowngrade
	restartReadOnlyPod
)

// step is one action on the cluster. Every step is safe to repeat, and the next can be decided from its result.
type step struct {
	action   action
	instance instance     // the instance to act on; for transferLeader, the new leader
	pods     int          // for scale
	version  minorVersion // for enableDowngrade
	reason   string
}

func (st step) isChange() bool {
	return st.action >= writeRecord
}

func (st step) String() string {
	var text string
	switch st.action {
	case writeRecord:
		text = "record the members"
	case scale:
		text = fmt.Sprintf("set replicas to %d", st.pods)
	case addLearner:
		text = "add " + st.instance.name + " as a learner"
	case promote:
		text = "promote " + st.instance.name
	case transferLeader:
		text = "move leadership to " + st.instance.name
	case removeMember:
		text = "remove member " + st.instance.name
	case deleteClaimOfRemovedMember:
		text = "delete the volume that " + st.instance.name + " had as a former member"
	case restartPod:
		text = "restart " + st.instance.name
	case restartReadOnlyPod:
		text = "restart " + st.instance.name + " to take writes"
	case relocate:
		text = "restart " + st.instance.name + " in another zone"
	case defragment:
		text = "defragment " + st.instance.name
	case disarmNoSpace:
		text = "clear the NOSPACE alarm"
	case disarmCorrupt:
		text = "clear the CORRUPT alarm"
	case enableDowngrade:
		text = "enable the downgrade to " + st.version.String()
	case cancelDowngrade:
		text = "end the downgrade"
	default:
		return st.reason
	}
	if st.reason != "" {
		text += ": " + st.reason
	}
	return text
}
