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

type helperStatus struct {
	name   string
	state  helperState
	detail string
}

type claimState int

const (
	claimAbsent claimState = iota
	claimDeleting
	claimPresent
)

type claimStatus struct {
	name  string
	state claimState
}

// handover passes a volume from one claim to another. The volume is bound to one of them at every moment, so its
// reclaim policy never comes into play.
type volumeTransfer struct {
	from, to claimStatus
	// held is whether the volume is still bound to the first.
	boundToSource bool
}

// restoreState is all that a step of a restore is decided on.
type restoreState struct {
	phase        restorePhase
	fromSurvivor bool
	// survivorLost is whether the claim that the user agreed to restore from has gone.
	survivorLost bool

	replicas int
	// stopping says which members' pods are left, and is empty if none is.
	remainingPods string

	receiver, unpacker helperStatus
	uploadClaim        claimStatus
	// restored goes from the claim that is unpacked into, to the first member's.
	restoredVolume volumeTransfer
	// installed is whether the first member's claim has the restored volume.
	installed bool
	// old has the claims that members had before.
	oldVolumes []volumeTransfer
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
	phase  restorePhase
	reason string
}

// nextRestoreStep decides what to do, up to where the Resizer takes over. No old volume is touched before the
// restored data is complete, and none is ever deleted.
func nextRestoreStep(s restoreState) restoreStep {
	rules := map[restorePhase][]func(restoreState) restoreStep{
		uploading:  {uploadSnapshot},
		unpacking:  {deleteReceiver, checkSource, stopSurvivor, unpackSnapshot},
		swapping:   {deleteReceiver, deleteUnpacker, deleteUploadClaim, stopAllMembers, keepOldVolumes, installRestoredVolume},
		cancelling: {deleteReceiver, deleteUnpacker, deleteUploadClaim, deleteRestoredClaim, endJournal},
	}
	for _, rule := range rules[s.phase] {
		if st := rule(s); st.action != restoreDone {
			return st
		}
	}
	return restoreStep{}
}

func uploadSnapshot(s restoreState) restoreStep {
	switch {
	case s.uploadClaim.state == claimAbsent:
		return restoreStep{action: createUploadClaim, name: s.uploadClaim.name}
	case s.uploadClaim.state == claimDeleting && s.receiver.state == helperAbsent:
		return s.uploadClaim.ensureDeleted()
	case s.uploadClaim.state == claimDeleting:
		return s.receiver.ensureDeleted()
	case s.receiver.state == helperAbsent:
		return restoreStep{action: startReceiver, name: s.receiver.name}
	case s.receiver.state == helperRunning:
		return restoreStep{action: sendSnapshot, name: s.receiver.name}
	}
	return s.receiver.awaitOrFail()
}

func checkSource(s restoreState) restoreStep {
	switch {
	case s.unpacker.state == helperSucceeded:
		return restoreStep{}
	case s.survivorLost:
		return restoreStep{action: restoreFail, reason: "the survivor's claim has been deleted: cancel this restore, and choose another source"}
	case !s.fromSurvivor && s.uploadClaim.state != claimPresent && s.unpacker.state != helperAbsent:
		return s.unpacker.ensureDeleted()
	case !s.fromSurvivor && s.uploadClaim.state != claimPresent:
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
	target := s.restoredVolume.from
	switch {
	case s.unpacker.state == helperAbsent && target.state != claimAbsent:
		return target.ensureDeleted()
	case s.unpacker.state == helperAbsent:
		return restoreStep{action: startUnpacker, name: s.unpacker.name}
	case s.unpacker.state == helperStopping, target.state == claimDeleting, target.state == claimAbsent && s.unpacker.state != helperWaiting:
		return s.unpacker.ensureDeleted()
	case target.state == claimAbsent:
		return restoreStep{action: createRestoredClaim, name: target.name}
	case s.unpacker.state == helperSucceeded:
		return restoreStep{action: enterPhase, phase: swapping}
	}
	return s.unpacker.awaitOrFail()
}

// stopAllMembers waits for every pod, since one that ran on could serve the old data beside the new.
func stopAllMembers(s restoreState) restoreStep {
	switch {
	case s.replicas > 0:
		return restoreStep{action: stopMembers}
	case s.remainingPods != "":
		return restoreStep{action: restoreAwait, reason: s.remainingPods}
	}
	return restoreStep{}
}

// keepOldVolumes does nothing unless there is data to put in their place.
func keepOldVolumes(s restoreState) restoreStep {
	if !s.restoredVolume.boundToSource && !s.installed {
		return restoreStep{action: restoreFail, reason: "the volume with the restored data has gone: cancel this restore, and begin again"}
	}
	for _, transfer := range s.oldVolumes {
		if st := transfer.nextStep(); st.action != restoreAwait {
			return st
		}
	}
	if len(s.oldVolumes) > 0 {
		return s.oldVolumes[0].nextStep()
	}
	return restoreStep{}
}

func installRestoredVolume(s restoreState) restoreStep {
	if s.restoredVolume.from.state != claimAbsent {
		return s.restoredVolume.nextStep()
	}
	return restoreStep{action: recordRestored}
}

func deleteReceiver(s restoreState) restoreStep      { return s.receiver.ensureDeleted() }
func deleteUnpacker(s restoreState) restoreStep      { return s.unpacker.ensureDeleted() }
func deleteUploadClaim(s restoreState) restoreStep   { return s.uploadClaim.ensureDeleted() }
func deleteRestoredClaim(s restoreState) restoreStep { return s.restoredVolume.from.ensureDeleted() }
func endJournal(restoreState) restoreStep            { return restoreStep{action: enterPhase, phase: noRestore} }

// cancellable reports whether the old cluster can still be had back, or the new one no longer.
func (s restoreState) cancellable() bool {
	return s.phase != growing && (s.phase != swapping || !s.restoredVolume.boundToSource && !s.installed)
}

func (transfer volumeTransfer) nextStep() restoreStep {
	switch {
	case !transfer.boundToSource || transfer.from.state != claimPresent:
		return transfer.from.ensureDeleted()
	case transfer.to.state == claimAbsent:
		return restoreStep{action: createSuccessor, name: transfer.from.name, to: transfer.to.name}
	case transfer.to.state == claimDeleting:
		return transfer.to.ensureDeleted()
	}
	return restoreStep{action: rebindVolume, name: transfer.from.name, to: transfer.to.name}
}

func (c claimStatus) ensureDeleted() restoreStep {
	switch c.state {
	case claimPresent:
		return restoreStep{action: deleteClaim, name: c.name}
	case claimDeleting:
		return restoreStep{action: restoreAwait, reason: "claim " + c.name + " is still being deleted"}
	}
	return restoreStep{}
}

func (h helperStatus) ensureDeleted() restoreStep {
	switch h.state {
	case helperAbsent:
		return restoreStep{}
	case helperStopping:
		return h.awaitOrFail()
	}
	return restoreStep{action: deleteHelper, name: h.name}
}

func (h helperStatus) awaitOrFail() restoreStep {
	if h.state >= helperSucceeded {
		return restoreStep{action: reportFailure, name: h.name, reason: h.detail}
	}
	return restoreStep{action: restoreAwait, reason: h.name + ": " + h.detail}
}

func (st restoreStep) String() string {
	switch st.action {
	case stopMembers:
		return "stop the members"
	case createUploadClaim, createRestoredClaim:
		return "create claim " + st.name
	case startReceiver, startUnpacker:
		return "start pod " + st.name
	case sendSnapshot:
		return "send the snapshot to " + st.name
	case deleteHelper:
		return "delete pod " + st.name
	case deleteClaim:
		return "delete claim " + st.name
	case reportFailure:
		return fmt.Sprintf("pod %s has failed: %s", st.name, st.reason)
	case createSuccessor:
		return "create claim " + st.to
	case rebindVolume:
		return fmt.Sprintf("move the volume of %s to %s", st.name, st.to)
	case enterPhase:
		return map[restorePhase]string{uploading: "begin the upload again", swapping: "accept the restored data", noRestore: "end the restore"}[st.phase]
	case recordRestored:
		return "record the restored cluster"
	}
	return st.reason
}
