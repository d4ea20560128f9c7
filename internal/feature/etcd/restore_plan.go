package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/feature/snapshot"
)

// revisionBumpMargin is more revisions than a cluster is likely to have written since a backup: 1,000 writes a second
// for 11 days.
const revisionBumpMargin = 1_000_000_000

// ErrHasQuorum is returned for a restore over a working cluster, unless [RestoreOptions.Force] is set.
var ErrHasQuorum = errors.New("the cluster has a quorum")

// restorePlan describes a restore that the user has not confirmed yet.
type restorePlan struct {
	journal restoreJournal
	// effects tell the user which data exists, what would be lost, and what is kept.
	effects []string
}

// backupSource is a snapshot that has been read in full and whose checksum is correct.
type backupSource struct {
	file    snapshot.File
	summary snapshot.Summary
}

// planRestore checks that a restore may begin, and describes its effects. If backup is nil, the source is a survivor.
func planRestore(o *observation, sources []dataSource, backup *backupSource, options RestoreOptions) (plan restorePlan, err error) {
	if err := validateRestore(o, sources, options.Force); err != nil {
		return restorePlan{}, err
	}
	bump := max(newestRevision(sources), o.record.revisionBump()) + revisionBumpMargin
	plan.journal = restoreJournal{Begun: o.startedAt.UTC(), From: options.From, Bump: bump}
	plan.effects = describeDataSources(o, sources)

	if backup != nil {
		plan.journal.Phase = uploading
		plan.journal.File = backup.file.String()
		plan.journal.Digest = backup.summary.Digest
		plan.effects = append(plan.effects, backupEffects(o, sources, backup.file)...)
	} else {
		claim, err := survivorClaim(o, sources)
		if err != nil {
			return restorePlan{}, err
		}
		plan.journal.Phase = unpacking
		plan.journal.Survivor = claim.Name
		plan.journal.SurvivorUID = claim.UID
		plan.effects = append(plan.effects, survivorEffects(o, sources[0])...)
	}
	if names := membersNotCompared(o, sources); names != "" && !o.quorum {
		plan.effects = append(plan.effects, fmt.Sprintf("the volume of %s may hold later writes. To use them, get its pod to run first", names))
	}
	plan.effects = append(plan.effects, volumeEffects(o)...)
	return plan, nil
}

func newestRevision(sources []dataSource) int64 {
	if len(sources) == 0 {
		return 0
	}
	return sources[0].revision
}

// survivorClaim returns the claim of the most up-to-date member.
func survivorClaim(o *observation, sources []dataSource) (*corev1.PersistentVolumeClaim, error) {
	if newestRevision(sources) <= 1 { // An empty etcd is at revision 1.
		members := strings.Join(describeDataSources(o, sources), "; ")
		if names := membersNotCompared(o, sources); names != "" {
			return nil, fmt.Errorf("no running member holds any data, but the volume of %s may: get its pod to run, and try again. %s", names, members)
		}
		return nil, fmt.Errorf("no running member holds any data, so restore a backup: %s", members)
	}
	ordinal := sources[0].ordinal
	claim := o.claims[ordinal]
	if claim == nil || claim.DeletionTimestamp != nil {
		return nil, fmt.Errorf("the claim of %s is being deleted, and its data will go when its pod stops: take a backup now, and restore that",
			o.set.podName(ordinal))
	}
	return claim, nil
}

// volumeEffects says what happens to each member's current volume.
func volumeEffects(o *observation) (effects []string) {
	for _, claim := range o.claims {
		switch {
		case claim == nil:
		case claim.DeletionTimestamp != nil:
			effects = append(effects, fmt.Sprintf("lost: the volume of %s, which someone has deleted", claim.Name))
		case claim.Spec.VolumeName != "":
			effects = append(effects, fmt.Sprintf("kept: the volume of %s, as %s", claim.Name, keptClaimName(claim)))
		}
	}
	return effects
}

func validateRestore(o *observation, sources []dataSource, force bool) error {
	isReady := func(inst instance) bool { return inst.pod == podReady }
	retention := o.set.Spec.PersistentVolumeClaimRetentionPolicy
	switch {
	case retention != nil && retention.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType:
		return errors.New("stopping the members would delete their volumes: set the StatefulSet's persistentVolumeClaimRetentionPolicy.whenScaled to Retain")
	case force:
		return nil
	case o.quorum:
		return ErrHasQuorum
	case o.count(isReady) > 0 && !slices.ContainsFunc(sources, func(source dataSource) bool { return source.servesClients }):
		return fmt.Errorf("%w, to judge by its ready pods, though none answers (%s)", ErrHasQuorum, o.describeDown(isReady))
	}
	return nil
}

// membersNotCompared names the members whose revision is unknown because their pods do not run, although their volumes
// may be intact.
func membersNotCompared(o *observation, sources []dataSource) string {
	var names []string
	for _, inst := range o.instances[:o.recordedPods] {
		compared := slices.ContainsFunc(sources, func(source dataSource) bool { return source.ordinal == inst.ordinal })
		if !compared && inst.pod != podNoData && inst.volume == volumeUsed && !lastExitedEmpty(o.pods[inst.ordinal]) {
			names = append(names, inst.name)
		}
	}
	return strings.Join(names, " or ")
}

// lastExitedEmpty recognizes a crash-looping member without data even during the moment in which its container runs.
func lastExitedEmpty(pod *corev1.Pod) bool {
	return pod != nil && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		exit := c.LastTerminationState.Terminated
		return exit != nil && strings.Contains(exit.Message, notInInitialClusterError)
	})
}

// survivorEffects describes a restore from a survivor. It cannot count the lost writes, because only the lost members
// knew which writes they had acknowledged.
func survivorEffects(o *observation, survivor dataSource) []string {
	name := o.set.podName(survivor.ordinal)
	source := fmt.Sprintf("source: %s, which is furthest ahead", name)
	lost := fmt.Sprintf("lost: any write after revision %d. ", survivor.revision)
	const doubt = "may have acknowledged some in their last moments, or while it was down or cut off"
	switch {
	case o.quorum:
		lost = fmt.Sprintf("lost: writes that are acknowledged as the members stop, unless %s leads then. Stop the clients first", name)
	case survivor.servesClients:
		lost += fmt.Sprintf("There is none if %s was the last leader. If not, the others %s", name, doubt)
	default: // After a crash, even a leader does not know which of its last entries were committed.
		lost += "The members " + doubt
	}
	return []string{source, lost}
}

func backupEffects(o *observation, sources []dataSource, file snapshot.File) []string {
	effects := []string{"source: " + file.String() + ", whose checksum is right"}
	name, parsed := snapshot.ParseName(file.Name)
	own := name.Namespace == o.set.Namespace && name.Release == o.set.Name
	switch {
	case !parsed:
		return append(effects, "lost: every write that is not in that snapshot")
	case !own:
		return append(effects, fmt.Sprintf("lost: all that this cluster holds, since that is a backup of %s/%s", name.Namespace, name.Release))
	}
	effects = append(effects, fmt.Sprintf("lost: every write after revision %d, of %s", name.Revision, name.Time.Format(time.RFC3339)))
	if len(sources) > 0 && sources[0].revision > name.Revision && !o.quorum {
		effects = append(effects, fmt.Sprintf("%s is %d revisions ahead of that backup. To keep them, run: %s",
			o.set.podName(sources[0].ordinal), sources[0].revision-name.Revision, restoreCommand(o.set.Namespace, o.set.Name, Survivor)))
	}
	return effects
}

// checkRestorePermissions checks all permissions up front, because some are first used after the members have been
// stopped.
func (s *session) checkRestorePermissions(ctx context.Context) error {
	namespace := s.id.Namespace
	needed := []authorizationv1.ResourceAttributes{
		{Verb: "get", Resource: "persistentvolumes"},
		{Verb: "update", Resource: "persistentvolumes"},
		{Verb: "create", Resource: "persistentvolumeclaims", Namespace: namespace},
		{Verb: "delete", Resource: "persistentvolumeclaims", Namespace: namespace},
		{Verb: "create", Resource: "pods", Namespace: namespace},
		{Verb: "delete", Resource: "pods", Namespace: namespace},
		{Verb: "patch", Resource: "configmaps", Namespace: namespace, Name: recordName(s.id.Name)},
		{Verb: "update", Group: "apps", Resource: "statefulsets", Subresource: "scale", Namespace: namespace, Name: s.id.Name},
	}
	var missing []string
	for _, permission := range needed {
		review, err := s.client.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &permission}}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if !review.Status.Allowed {
			missing = append(missing, strings.TrimSuffix(permission.Verb+" "+permission.Resource+"/"+permission.Subresource, "/"))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("a restore needs permissions that you lack: %s", strings.Join(missing, ", "))
	}
	return nil
}
