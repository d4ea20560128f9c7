package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/snapshot"
)

// Survivor is the value of [RestoreOptions.From] that selects the most up-to-date running member.
const Survivor = "survivor"

// RestoreOptions say what to restore.
type RestoreOptions struct {
	// From is [Survivor], a snapshot file, or a directory of backups.
	From     string
	Settings snapshot.Settings
	// Force allows a restore over a cluster that has a quorum.
	Force bool
	// Confirm is called with the effects before anything changes, and aborts the restore by returning an error. It is
	// not called again when a restore resumes.
	Confirm func(effects []string) error
	Report  func(apply.Event)
}

// Restored is the outcome of a restore.
type Restored struct {
	// Source is the snapshot's location, or the name of the survivor's claim.
	Source string    `json:"source"`
	Begun  time.Time `json:"begun"`
	// Kept lists the claims that hold old data, from this restore and from earlier ones.
	Kept []string `json:"kept"`
}

// terminalError marks an error that a retry would only repeat.
type terminalError struct{ error }

func (e terminalError) Unwrap() error { return e.error }

// Restore replaces the cluster's data with that of a snapshot or a surviving member. It resumes an interrupted restore
// from the same source.
//
// It writes the new data to a new volume, stops the members, rebinds their volumes to other claims, and gives the new
// volume to the first member. The Resizer then adds the other members. restore_rules.go has the steps.
func Restore(ctx context.Context, client *cluster.Client, namespace, name string, options RestoreOptions) (Restored, error) {
	s := newSession(client, namespace, name)
	defer s.close()
	j, err := s.beginOrResume(ctx, options)
	if err != nil {
		return Restored{}, err
	}
	if err := s.followJournal(ctx, j, options); err != nil {
		return Restored{}, err
	}
	if err := s.growRestoredCluster(ctx, j, options.Report); err != nil {
		return Restored{}, fmt.Errorf("the data is restored, but the cluster is not complete yet: %w", err)
	}
	restored := Restored{Source: j.source(), Begun: j.Begun}
	kept, err := s.listKeptClaims(ctx)
	if err != nil {
		return Restored{}, err
	}
	for _, c := range kept {
		restored.Kept = append(restored.Kept, c.Name)
	}
	return restored, nil
}

// CancelRestore abandons a restore, and starts the old members again. Once the old volumes are being replaced, that is
// allowed only if the restored volume has been lost, and the error then names the old volumes that had been moved.
func CancelRestore(ctx context.Context, client *cluster.Client, namespace, name string, report func(apply.Event)) error {
	s := newSession(client, namespace, name)
	defer s.close()
	o, err := s.observeRestore(ctx)
	switch {
	case err != nil:
		return err
	case o.phase == noRestore:
		return errors.New("no restore is under way")
	case !o.cancellable():
		return errors.New("it is too late to cancel: " + o.journal.unfinishedMessage(namespace, name))
	}
	j := o.journal
	j.Phase = cancelling
	if err := s.replaceJournal(ctx, o.record, j); err != nil {
		return err
	}
	s.recordEvent(ctx, o.set, corev1.EventTypeNormal, "RestoreCancelled", "give up the restore from "+j.source())
	if err := s.followJournal(ctx, j, RestoreOptions{Report: report}); err != nil {
		return err
	}
	kept, err := s.listKeptClaims(ctx)
	if err != nil {
		return err
	}
	return movedVolumesError(kept, j)
}

// listKeptClaims returns the claims that hold old data, from this restore and from earlier ones.
func (s *session) listKeptClaims(ctx context.Context) ([]corev1.PersistentVolumeClaim, error) {
	list, err := s.client.Typed.CoreV1().PersistentVolumeClaims(s.id.Namespace).List(ctx, metav1.ListOptions{LabelSelector: ReplacedLabel + "=" + s.id.Name})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// movedVolumesError names the old volumes that a cancelled restore had already taken from the members, if there are any.
func movedVolumesError(kept []corev1.PersistentVolumeClaim, j restoreJournal) error {
	var moved []string
	for _, claim := range kept {
		if claim.Annotations[movedByAnnotation] == j.id() {
			moved = append(moved, claim.Name)
		}
	}
	if len(moved) == 0 {
		return nil
	}
	return fmt.Errorf("the restore is cancelled, but it had already begun to move the members' old volumes to %s, and "+
		"they are not moved back. If etcd has no quorum now, restore it again from a backup", strings.Join(moved, ", "))
}

func (s *session) beginOrResume(ctx context.Context, options RestoreOptions) (restoreJournal, error) {
	o, err := s.observeRestore(ctx)
	if err != nil {
		return restoreJournal{}, err
	}
	j := o.journal
	resume := j.Phase != noRestore && j.Phase != cancelling && (options.From == j.From || options.From == j.File)
	if j.needsExclusiveAccess() && !resume {
		return restoreJournal{}, errors.New(j.unfinishedMessage(s.id.Namespace, s.id.Name))
	}
	if resume && j.Phase == growing {
		members, err := s.observeSet(ctx, o.set)
		if err != nil {
			return restoreJournal{}, err
		}
		resume = isStillGrowing(members, j)
	}
	if !resume {
		return s.beginRestore(ctx, options)
	}
	options.Report(apply.Event{Object: s.id, Message: "resuming the restore of " + j.Begun.Format(time.RFC3339)})
	return j, nil
}

// isStillGrowing reports whether a journal in the growing phase belongs to an interrupted restore. If instead an apply
// finished the work long ago and left the journal behind, running the same command asks for a new restore.
func isStillGrowing(o *observation, j restoreJournal) bool {
	started := o.record.clusterID() != ""
	if !o.quorum {
		return !started && o.instances[0].pod != podNoData
	}
	return o.count(instance.isVoter) < o.desiredMembers || o.startedAt.Sub(j.Begun) < time.Hour
}

// beginRestore verifies the source, asks the user to confirm, and writes the journal.
func (s *session) beginRestore(ctx context.Context, options RestoreOptions) (restoreJournal, error) {
	if err := s.checkRestorePermissions(ctx); err != nil {
		return restoreJournal{}, err
	}
	var backup *backupSource
	if options.From != Survivor {
		file, err := snapshot.Find(ctx, options.From, options.Settings, s.id.Namespace, s.id.Name)
		if err != nil {
			return restoreJournal{}, err
		}
		summary, err := file.Verify(ctx)
		if err != nil {
			return restoreJournal{}, err
		}
		backup = &backupSource{file, summary}
	}
	for confirmed := (*restoreJournal)(nil); ; {
		o, err := s.observe(ctx)
		if err != nil {
			return restoreJournal{}, err
		}
		plan, err := planRestore(o, s.findDataSources(ctx, o), backup, options)
		if err != nil {
			return restoreJournal{}, err
		}
		asked := time.Now()
		if confirmed == nil || confirmed.SurvivorUID != plan.journal.SurvivorUID {
			if err := options.Confirm(plan.effects); err != nil {
				return restoreJournal{}, err
			}
		}
		confirmed = &plan.journal
		if time.Since(asked) > stallThreshold { // The quorum may have returned while the user was deciding.
			continue
		}
		err = s.beginJournal(ctx, o.set, o.record, plan.journal)
		if err == nil {
			s.recordEvent(ctx, o.set, corev1.EventTypeNormal, "RestoreBegun", "restore from "+plan.journal.source())
		}
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			return plan.journal, err
		}
	}
}

// followJournal takes restore steps until the Resizer can take over, or until a cancellation is complete.
func (s *session) followJournal(ctx context.Context, j restoreJournal, options RestoreOptions) error {
	return s.runSteps(ctx, options.Report, func() (string, error) { return s.restoreOnce(ctx, j, options.Settings) })
}

// restoreOnce observes the restore and takes at most one step. It returns a description of the step, or "" if none is left.
func (s *session) restoreOnce(ctx context.Context, j restoreJournal, settings snapshot.Settings) (taken string, err error) {
	o, err := s.observeRestore(ctx)
	if err != nil {
		return "", err
	}
	sameJournal := o.journal.Begun.Equal(j.Begun) && (o.phase == cancelling) == (j.Phase == cancelling)
	finished := o.phase == noRestore && (j.Phase == cancelling || o.record.revisionBump() == j.Bump)
	if !sameJournal && !finished {
		return "", terminalError{errors.New("another run has cancelled this restore")}
	}
	var file snapshot.File
	st := nextRestoreStep(o.restoreState)
	switch st.action {
	case noRestoreStep:
		return "", nil
	case restoreAwait:
		return "", errors.New(st.reason)
	case restoreFail:
		s.recordEvent(ctx, o.set, corev1.EventTypeWarning, "RestoreFailed", st.reason)
		return "", terminalError{errors.New(st.reason)}
	case sendSnapshot:
		file, err = snapshot.At(j.File, settings)
		if err != nil {
			return "", terminalError{err}
		}
	}
	if err := s.executeRestoreStep(ctx, o, st, file); err != nil {
		return "", fmt.Errorf("%s: %w", st, err)
	}
	if st.action == deleteFailedHelper {
		// The Event leaves out the pod's log, which may quote stored data.
		s.recordEvent(ctx, o.set, corev1.EventTypeWarning, "RestoreFailed", "pod "+st.name+" has failed")
		return "", terminalError{fmt.Errorf("%s\nThe old data is untouched. Run the command again to retry, or give up with --cancel", st)}
	}
	return st.String(), nil
}

// growRestoredCluster starts the restored member, lets the Resizer add the others, and removes the journal.
func (s *session) growRestoredCluster(ctx context.Context, j restoreJournal, report func(apply.Event)) error {
	err := s.runSteps(ctx, report, func() (taken string, err error) {
		o, err := s.observe(ctx)
		switch {
		case err != nil:
			return "", err
		case o.replicas == 0:
			return "start " + o.set.podName(0), s.setReplicas(ctx, o.set, 1)
		case !o.quorum:
			return "", errors.New(o.describeDown(func(inst instance) bool { return inst.ordinal < o.replicas }))
		}
		return s.disarmInheritedAlarm(ctx, o)
	})
	if err != nil {
		return err
	}
	if _, err := NewResizer(s.client).Resize(ctx, s.id, apply.ResizeOptions{Wait: true, Report: report}); err != nil {
		return err
	}
	o, err := s.observeRestore(ctx)
	if err != nil || !o.journal.Begun.Equal(j.Begun) {
		return err
	}
	if err := s.replaceJournal(ctx, o.record, restoreJournal{}); err != nil {
		return err
	}
	s.recordEvent(ctx, o.set, corev1.EventTypeNormal, "Restored", "restored from "+j.source())
	return nil
}

// disarmInheritedAlarm disarms one alarm that was stored in the restored data. Such an alarm names a member that no
// longer exists, and would block every write.
func (s *session) disarmInheritedAlarm(ctx context.Context, o *observation) (taken string, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	via, _ := o.first(instance.isUp)
	member, err := s.connect(ctx, o, via.ordinal)
	if err != nil {
		return "", err
	}
	list, err := member.AlarmList(ctx)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(list.Alarms, func(alarm *pb.AlarmMember) bool {
		return o.count(func(inst instance) bool { return inst.isMember() && inst.id == alarm.MemberID }) == 0
	})
	if i < 0 {
		return "", nil
	}
	_, err = member.AlarmDisarm(ctx, (*clientv3.AlarmMember)(list.Alarms[i]))
	return "disarm the old cluster's " + list.Alarms[i].Alarm.String() + " alarm", err
}

// runSteps calls takeNextStep until it returns no step. It reports each step, and retries after transient errors.
func (s *session) runSteps(ctx context.Context, report func(apply.Event), takeNextStep func() (taken string, err error)) error {
	live, err := s.getMemberSet(ctx)
	if err != nil {
		return err
	}
	progress := &progress{id: s.id, report: report}
	for {
		taken, err := takeNextStep()
		_, terminal := errors.AsType[terminalError](err)
		switch {
		case err == nil && taken == "":
			return nil
		case err == nil:
			progress.waitCause = nil
			s.recordEvent(ctx, live, corev1.EventTypeNormal, "RestoreStepTaken", taken)
			report(apply.Event{Object: s.id, Message: taken})
		case terminal, apierrors.IsForbidden(err), errors.Is(err, errUnmanageable), errors.Is(err, snapshot.ErrUnusable):
			return err
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %w", cmp.Or(progress.waitCause, err), context.Cause(ctx))
		default:
			progress.reportWaiting(err)
			parallel.Sleep(ctx, progress.pollInterval())
		}
	}
}
