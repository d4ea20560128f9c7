package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/feature/snapshot"
	"github.com/topoform/topoform/manifest"
)

const (
	// BackupTimeout is how long a backup or a restore may take, unless the user says otherwise.
	BackupTimeout = 30 * time.Minute

	// lastBackupAnnotation holds an [apply.Backup], on the record.
	lastBackupAnnotation = "topoform.io/last-backup"
)

// Backup is a snapshot that has been stored and verified.
type Backup struct {
	apply.Backup

	Member string `json:"member"`
	// Revision is the member's just before the snapshot, which holds at least that.
	Revision int64 `json:"revision"`
	Bytes    int64 `json:"bytes"`
	// Warnings say what fell short, though the snapshot is sound.
	Warnings []string `json:"warnings,omitempty"`
}

func (b Backup) String() string {
	return fmt.Sprintf("revision %d from %s, %.1f MiB, in %s", b.Revision, b.Member, float64(b.Bytes)/(1<<20), b.Location)
}

func newSession(client *cluster.Client, namespace, name string) *session {
	return &session{client: client, id: manifest.ID{Group: "apps", Kind: "StatefulSet", Namespace: namespace, Name: name}}
}

// getMemberSet is for a StatefulSet that the user has named, and that may be anything.
func (s *session) getMemberSet(ctx context.Context) (*memberSet, error) {
	statefulSet, err := s.getStatefulSet(ctx)
	if apierrors.IsNotFound(err) || err == nil && statefulSet.Annotations[apply.MembershipAnnotation] != "etcd" {
		return nil, terminalError{fmt.Errorf("namespace %s has no release of builtin:etcd named %s", s.id.Namespace, s.id.Name)}
	} else if err != nil {
		return nil, err
	}
	return newMemberSet(statefulSet)
}

// BackUp streams a snapshot from the member that is furthest ahead into a store. It needs no quorum.
func BackUp(ctx context.Context, client *cluster.Client, namespace, name string, to snapshot.Store) (Backup, error) {
	s := newSession(client, namespace, name)
	defer s.close()
	live, err := s.getMemberSet(ctx)
	if err != nil {
		return Backup{}, err
	}
	o, err := s.observeSet(ctx, live)
	if err != nil {
		return Backup{}, err
	}
	sources := s.findDataSources(ctx, o)
	backup, err := s.backUpBestSource(ctx, o, sources, to)
	if err != nil {
		return Backup{}, err
	}
	if err := s.recordLastBackup(ctx, o.set, backup.Backup); err != nil {
		backup.Warnings = append(backup.Warnings, "status will not show this backup: "+err.Error())
	}
	if _, vouched := o.majorityHash(); o.corrupt && !vouched {
		backup.Warnings = append(backup.Warnings, "etcd has raised a CORRUPT alarm, and no majority vouches for this data")
	}
	if !o.quorum {
		backup.Warnings = append(backup.Warnings, "no quorum answers, so later writes may be missing: "+strings.Join(describeDataSources(o, sources), "; "))
	}
	return backup, nil
}

// backUpBestSource goes on to the next member if the volume of one cannot be read, since an older backup is better than none.
func (s *session) backUpBestSource(ctx context.Context, o *observation, sources []dataSource, to snapshot.Store) (Backup, error) {
	var failures []string
	for _, from := range sources {
		name := o.set.podName(from.ordinal)
		switch {
		case from.servesClients:
			backup, err := s.backUpMember(ctx, o, from, to)
			if err != nil {
				return Backup{}, fmt.Errorf("backing up %s: %w", name, err)
			}
			backup.Warnings = failures
			return backup, nil
		case !o.quorum && o.instances[from.ordinal].pod == podRunning:
			backup, err := s.backUpVolume(ctx, o, from, to)
			if err == nil {
				backup.Warnings = failures
				return backup, nil
			}
			failures = append(failures, fmt.Sprintf("%s serves no client until it finds a quorum, and its volume cannot be read: %v", name, err))
		}
	}
	if failures == nil {
		failures = describeDataSources(o, nil)
	}
	return Backup{}, fmt.Errorf("no member gives a snapshot: %s", strings.Join(failures, "; "))
}

func (s *session) backUpMember(ctx context.Context, o *observation, from dataSource, to snapshot.Store) (Backup, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	member, err := s.connect(ctx, o, from.ordinal)
	if err != nil {
		return Backup{}, err
	}
	name := snapshot.Name{Namespace: o.set.Namespace, Release: o.set.Name, Time: time.Now().UTC().Truncate(time.Second), Revision: from.revision}
	response, err := member.SnapshotWithVersion(ctx)
	if err != nil {
		return Backup{}, err
	}
	defer response.Snapshot.Close()
	file := snapshot.File{Store: to, Name: name.String()}
	summary, err := file.Save(ctx, response.Snapshot)
	return Backup{
		Backup: apply.Backup{Location: file.String(), Time: name.Time},
		Member: o.set.podName(from.ordinal), Revision: name.Revision, Bytes: summary.Bytes,
	}, err
}

func (s *session) recordLastBackup(ctx context.Context, set *memberSet, backup apply.Backup) error {
	note, err := json.Marshal(backup)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, lastBackupAnnotation, jsonString(string(note)))
	_, err = s.client.Typed.CoreV1().ConfigMaps(set.Namespace).
		Patch(ctx, set.recordName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	return err
}

func jsonString(text string) []byte {
	encoded, _ := json.Marshal(text) // Any string can be encoded.
	return encoded
}

func (r memberRecord) lastBackup() *apply.Backup {
	var last apply.Backup
	if json.Unmarshal([]byte(r.Annotations[lastBackupAnnotation]), &last) != nil {
		return nil
	}
	return &last
}
