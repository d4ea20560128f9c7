package etcd

import "fmt"

// helperState is what has become of a pod that a restore runs.
type helperState int

const (
	helperAbsent helperState = iota
	helperStopping
	helperWaiting
	helperRunning
	helperSucceeded
	helperFailed
)

type helper struct {
	name    string
	state   helperState
	trouble string
}

type claimState int

const (
	claimAbsent claimState = iota
	claimDeleting
	claimPresent
)

type claim struct {
	name  string
	state claimState
}

// handover passes a volume from one claim to another. The volume is bound to one of them at every moment, so its
// reclaim policy never comes into play.
type handover struct {
	from, to claim
	// held is whether the volume is still bound to the first.
	held bool
}

// restoreState is all that a step of a restore is decided on.
type restoreState struct {
	phase        phase
	fromSurvivor bool
	// survivorLost is whether the claim that the user agreed to restore from has gone.
	survivorLost bool

	replicas int
	// stopping says which members' pods are left, and is empty if none is.
	stopping string

	receiver, unpacker helper
	upload             claim
	// restored goes from the claim that is unpacked into, to the first member's.
	restored handover
	// installed is whether the first member's claim has the restored volume.
	installed bool
	// old has the claims that members had before.
	old []handover
}

type restoreAction int

const (
	// These change nothing.
	restoreDone restoreAction = iota
	restoreAwait
	restoreFail

	stopMembers
	createUploadClaim
	createRestoredClaim
	startReceiver
	startUnpacker
	sendSnapshot
	deleteHelper
	deleteClaim
	reportFailure // and delete the helper, so that the next run tries again
	createSuccessor
	rebindVolume
	enterPhase
	recordRestored
)

// restoreStep is one thing to do. Each can be repeated, and leaves a state from which the next can be decided.
type restoreStep struct {
	action restoreAction
	name   string // of the pod or claim
	to     string // the claim that takes the volume over
	phase  phase
	why    string
}

// nextRestoreStep decides what to do, up to where the Resizer takes over. No old volume is touched before the
// restored data is complete, and none is ever deleted.
func nextRestoreStep(s restoreState) restoreStep {
	rules := map[phase][]func(restoreState) restoreStep{
		uploading:  {uploadSnapshot},
		unpacking:  {dismissReceiver, checkSource, stopSurvivor, unpackSnapshot},
		swapping:   {dismissReceiver, dismissUnpacker, dropUpload, stopAllMembers, setOldVolumesAside, installRestoredVolume},
		cancelling: {dismissReceiver, dismissUnpacker, dropUpload, dropRestored, endJournal},
	}
	for _, rule := range rules[s.phase] {
		if p := rule(s); p.action != restoreDone {
			return p
		}
	}
	return restoreStep{}
}

func uploadSnapshot(s restoreState) restoreStep {
	switch {
	case s.upload.state == claimAbsent:
		return restoreStep{action: createUploadClaim, name: s.upload.name}
	case s.upload.state == claimDeleting && s.receiver.state == helperAbsent:
		return s.upload.drop()
	case s.upload.state == claimDeleting:
		return s.receiver.dismiss()
	case s.receiver.state == helperAbsent:
		return restoreStep{action: startReceiver, name: s.receiver.name}
	case s.receiver.state == helperRunning:
		return restoreStep{action: sendSnapshot, name: s.receiver.name}
	}
	return s.receiver.await()
}

func checkSource(s restoreState) restoreStep {
	switch {
	case s.unpacker.state == helperSucceeded:
		return restoreStep{}
	case s.survivorLost:
		return restoreStep{action: restoreFail, why: "the survivor's claim has been deleted: cancel this restore, and choose another source"}
	case !s.fromSurvivor && s.upload.state != claimPresent && s.unpacker.state != helperAbsent:
		return s.unpacker.dismiss()
	case !s.fromSurvivor && s.upload.state != claimPresent:
		return restoreStep{action: enterPhase, phase: uploading}
	}
	return restoreStep{}
}

// stopSurvivor lets its database be read at rest. From a backup, the members run on until the swap.
func stopSurvivor(s restoreState) restoreStep {
	if !s.fromSurvivor {
		return restoreStep{}
	}
	return stopAllMembers(s)
}

// unpackSnapshot makes the pod before its claim. So a claim with no pod holds the remains of an earlier attempt,
// over which etcdutl would refuse to write.
func unpackSnapshot(s restoreState) restoreStep {
	target := s.restored.from
	switch {
	case s.unpacker.state == helperAbsent && target.state != claimAbsent:
		return target.drop()
	case s.unpacker.state == helperAbsent:
		return restoreStep{action: startUnpacker, name: s.unpacker.name}
	case s.unpacker.state == helperStopping, target.state == claimDeleting, target.state == claimAbsent && s.unpacker.state != helperWaiting:
		return s.unpacker.dismiss()
	case target.state == claimAbsent:
		return restoreStep{action: createRestoredClaim, name: target.name}
	case s.unpacker.state == helperSucceeded:
		return restoreStep{action: enterPhase, phase: swapping}
	}
	return s.unpacker.await()
}

// stopAllMembers waits for every pod, since one that ran on could serve the old data beside the new.
func stopAllMembers(s restoreState) restoreStep {
	switch {
	case s.replicas > 0:
		return restoreStep{action: stopMembers}
	case s.stopping != "":
		return restoreStep{action: restoreAwait, why: s.stopping}
	}
	return restoreStep{}
}

// setOldVolumesAside does nothing unless there is data to put in their place.
func setOldVolumesAside(s restoreState) restoreStep {
	if !s.restored.held && !s.installed {
		return restoreStep{action: restoreFail, why: "the volume with the restored data has gone: cancel this restore, and begin again"}
	}
	for _, h := range s.old {
		if p := h.next(); p.action != restoreAwait {
			return p
		}
	}
	if len(s.old) > 0 {
		return s.old[0].next()
	}
	return restoreStep{}
}

func installRestoredVolume(s restoreState) restoreStep {
	if s.restored.from.state != claimAbsent {
		return s.restored.next()
	}
	return restoreStep{action: recordRestored}
}

func dismissReceiver(s restoreState) restoreStep { return s.receiver.dismiss() }
func dismissUnpacker(s restoreState) restoreStep { return s.unpacker.dismiss() }
func dropUpload(s restoreState) restoreStep      { return s.upload.drop() }
func dropRestored(s restoreState) restoreStep    { return s.restored.from.drop() }
func endJournal(restoreState) restoreStep        { return restoreStep{action: enterPhase, phase: noRestore} }

// cancellable reports whether the old cluster can still be had back, or the new one no longer.
func (s restoreState) cancellable() bool {
	return s.phase != growing && (s.phase != swapping || !s.restored.held && !s.installed)
}

func (h handover) next() restoreStep {
	switch {
	case !h.held || h.from.state != claimPresent:
		return h.from.drop()
	case h.to.state == claimAbsent:
		return restoreStep{action: createSuccessor, name: h.from.name, to: h.to.name}
	case h.to.state == claimDeleting:
		return h.to.drop()
	}
	return restoreStep{action: rebindVolume, name: h.from.name, to: h.to.name}
}

func (c claim) drop() restoreStep {
	switch c.state {
	case claimPresent:
		return restoreStep{action: deleteClaim, name: c.name}
	case claimDeleting:
		return restoreStep{action: restoreAwait, why: "claim " + c.name + " is still being deleted"}
	}
	return restoreStep{}
}

func (h helper) dismiss() restoreStep {
	switch h.state {
	case helperAbsent:
		return restoreStep{}
	case helperStopping:
		return h.await()
	}
	return restoreStep{action: deleteHelper, name: h.name}
}

func (h helper) await() restoreStep {
	if h.state >= helperSucceeded {
		return restoreStep{action: reportFailure, name: h.name, why: h.trouble}
	}
	return restoreStep{action: restoreAwait, why: h.name + ": " + h.trouble}
}

func (p restoreStep) String() string {
	switch p.action {
	case stopMembers:
		return "stop the members"
	case createUploadClaim, createRestoredClaim:
		return "create claim " + p.name
	case startReceiver, startUnpacker:
		return "start pod " + p.name
	case sendSnapshot:
		return "send the snapshot to " + p.name
	case deleteHelper:
		return "delete pod " + p.name
	case deleteClaim:
		return "delete claim " + p.name
	case reportFailure:
		return fmt.Sprintf("pod %s has failed: %s", p.name, p.why)
	case createSuccessor:
		return "create claim " + p.to
	case rebindVolume:
		return fmt.Sprintf("move the volume of %s to %s", p.name, p.to)
	case enterPhase:
		return map[phase]string{uploading: "begin the upload again", swapping: "accept the restored data", noRestore: "end the restore"}[p.phase]
	case recordRestored:
		return "record the restored cluster"
	}
	return p.why
}
