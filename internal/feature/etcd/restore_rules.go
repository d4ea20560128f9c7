package etcd

import "fmt"

// A restore runs two helper pods. The receiver stores the uploaded snapshot on a scratch volume, and the unpacker runs
// etcdutl to turn that into a data directory. With no snapshot, the unpacker reads the volume of a survivor, which is
// a member that still has its data.

// helperState is the state of the receiver or the unpacker.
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

// volumeTransfer moves a PersistentVolume from one claim to another. The volume is always bound to one of the two, so
// its reclaim policy is never triggered.
type volumeTransfer struct {
	from, to claimStatus
	// boundToSource means that the volume's claimRef still names from.
	boundToSource bool
}

// restoreState is the whole input of [nextRestoreStep].
type restoreState struct {
	phase        restorePhase
	fromSurvivor bool
	// survivorLost means that the claim which the user agreed to restore from has been deleted.
	survivorLost bool

	replicas int
	// remainingPods describes the member pods that have not stopped yet. It is empty once all are gone.
	remainingPods string

	receiver, unpacker helperStatus
	uploadClaim        claimStatus
	// restoredVolume moves from the unpacker's claim to the first member's claim.
	restoredVolume volumeTransfer
	// installed means that the restored volume's claimRef names the first member's claim.
	installed bool
	// oldVolumes move from the members' claims to the claims that keep the old data. There is one transfer for each
	// old claim that still exists, so a finished transfer is no longer listed.
	oldVolumes []volumeTransfer
}

type restoreAction int

const (
	// noRestoreStep means that a rule has nothing to do. If no rule of the phase has, the phase is complete.
	noRestoreStep restoreAction = iota
	// restoreAwait changes nothing, and the restore is observed again.
	restoreAwait
	// restoreFail changes nothing, and ends the run. Only cancelling the restore helps.
	restoreFail

	stopMembers
	startMembers
	createUploadClaim
	createRestoredClaim
	startReceiver
	startUnpacker
	sendSnapshot // It also enters the phase unpacking.
	deleteHelper
	deleteClaim
	deleteFailedHelper // It also ends the run with the pod's error. The next run tries again.
	createSuccessor    // It creates the claim that takes a volume over.
	rebindVolume
	enterPhase
	recordRestored // It also enters the phase growing.
)

// restoreStep is one action of a restore. Every step is safe to repeat, and the next can be decided from its result.
type restoreStep struct {
	action restoreAction
	name   string // of the pod or claim
	to     string // the claim that takes the volume over
	phase  restorePhase
	reason string
}

// nextRestoreStep decides the next step, up to the point where the Resizer takes over. The first rule of the current
// phase that returns a step wins. No old volume is touched before the restored data is complete, and none is ever
// deleted.
func nextRestoreStep(s restoreState) restoreStep {
	rules := map[restorePhase][]func(restoreState) restoreStep{
		uploading:  {uploadSnapshot},
		unpacking:  {deleteReceiver, checkSource, stopSurvivor, unpackSnapshot},
		swapping:   {deleteReceiver, deleteUnpacker, deleteUploadClaim, stopAllMembers, keepOldVolumes, installRestoredVolume},
		cancelling: {deleteReceiver, deleteUnpacker, deleteUploadClaim, deleteRestoredClaim, restartMembers, endJournal},
	}
	for _, rule := range rules[s.phase] {
		if st := rule(s); st.action != noRestoreStep {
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

// checkSource fails if the survivor's claim is gone, and goes back to uploading if the uploaded snapshot is gone.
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

// stopSurvivor stops the members, so that the survivor's database does not change while it is read. When the source is
// a backup, the members keep running until the swap.
func stopSurvivor(s restoreState) restoreStep {
	if !s.fromSurvivor {
		return restoreStep{}
	}
	return stopAllMembers(s)
}

// unpackSnapshot creates the unpacker pod before its claim. A claim without a pod is therefore left over from an
// earlier attempt, and is deleted because etcdutl does not overwrite a data directory.
func unpackSnapshot(s restoreState) restoreStep {
	target := s.restoredVolume.from
	// The pod has started, so the claim did exist.
	claimWasLost := target.state == claimAbsent && s.unpacker.state != helperWaiting
	switch {
	case s.unpacker.state == helperAbsent && target.state != claimAbsent:
		return target.ensureDeleted()
	case s.unpacker.state == helperAbsent:
		return restoreStep{action: startUnpacker, name: s.unpacker.name}
	case s.unpacker.state == helperStopping, target.state == claimDeleting, claimWasLost:
		return s.unpacker.ensureDeleted()
	case target.state == claimAbsent:
		return restoreStep{action: createRestoredClaim, name: target.name}
	case s.unpacker.state == helperSucceeded:
		return restoreStep{action: enterPhase, phase: swapping}
	}
	return s.unpacker.awaitOrFail()
}

// stopAllMembers waits until every member's pod is gone, because a remaining one could serve the old data next to the
// new.
func stopAllMembers(s restoreState) restoreStep {
	switch {
	case s.replicas > 0:
		return restoreStep{action: stopMembers}
	case s.remainingPods != "":
		return restoreStep{action: restoreAwait, reason: s.remainingPods}
	}
	return restoreStep{}
}

// keepOldVolumes rebinds the members' volumes to other claims, but only if the restored volume exists to replace them.
func keepOldVolumes(s restoreState) restoreStep {
	if !s.restoredVolume.boundToSource && !s.installed {
		return restoreStep{action: restoreFail, reason: "the volume with the restored data has gone: cancel this restore, and begin again"}
	}
	// Do not wait for one volume while another can move.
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

// restartMembers comes before the journal ends, so that a cancellation which is interrupted can be run again.
func restartMembers(s restoreState) restoreStep {
	if s.replicas > 0 {
		return restoreStep{}
	}
	return restoreStep{action: startMembers}
}

func deleteReceiver(s restoreState) restoreStep      { return s.receiver.ensureDeleted() }
func deleteUnpacker(s restoreState) restoreStep      { return s.unpacker.ensureDeleted() }
func deleteUploadClaim(s restoreState) restoreStep   { return s.uploadClaim.ensureDeleted() }
func deleteRestoredClaim(s restoreState) restoreStep { return s.restoredVolume.from.ensureDeleted() }
func endJournal(restoreState) restoreStep            { return restoreStep{action: enterPhase, phase: noRestore} }

// cancellable reports whether the old volumes are still in place, or the restored volume is lost so that the restore
// cannot finish anyway.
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

// awaitOrFail waits for the pod, and reports a failure if it has already exited.
func (h helperStatus) awaitOrFail() restoreStep {
	if h.state >= helperSucceeded {
		return restoreStep{action: deleteFailedHelper, name: h.name, reason: h.detail}
	}
	return restoreStep{action: restoreAwait, reason: h.name + ": " + h.detail}
}

func (st restoreStep) String() string {
	switch st.action {
	case stopMembers:
		return "stop the members"
	case startMembers:
		return "start the members again"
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
	case deleteFailedHelper:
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
