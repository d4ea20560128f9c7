package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/feature/snapshot"
)

const (
	// BackupTimeout is the default time limit of a backup or a restore.
	BackupTimeout = 30 * time.Minute

	// lastBackupAnnotation holds an [apply.Backup] as JSON, on the member record.
	lastBackupAnnotation = "topoform.io/last-backup"
)

// Backup is a snapshot that has been stored and verified.
type Backup struct {
	apply.Backup

	Member string `json:"member"`
	// Revision is the member's revision just before the snapshot. The snapshot may also hold later ones.
	Revision int64 `json:"revision"`
	Bytes    int64 `json:"bytes"`
	// Warnings describe problems that did not affect the snapshot's integrity.
	Warnings []string `json:"warnings,omitempty"`
}

func (b Backup) String() string {
	return fmt.Sprintf("revision %d from %s, %.1f MiB, in %s", b.Revision, b.Member, float64(b.Bytes)/(1<<20), b.Location)
}

// BackUp streams a snapshot from the most up-to-date member into a store. It does not need a quorum.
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
	if _, agreed := o.majorityHash(); o.corrupt && !agreed {
		backup.Warnings = append(backup.Warnings, "etcd has raised a CORRUPT alarm, and no majority of the members agrees on this data")
	}
	if !o.quorum {
		backup.Warnings = append(backup.Warnings, "no quorum answers, so later writes may be missing: "+strings.Join(describeDataSources(o, sources), "; "))
	}
	return backup, nil
}

// backUpBestSource backs up the first of the sources. If that member's volume cannot be read it tries the next member,
// because an older backup is better than none.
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
	return Backup{}, fmt.Errorf("no member can provide a snapshot: %s", strings.Join(failures, "; "))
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
	encoded, _ := json.Marshal(text) // Marshaling a string cannot fail.
	return encoded
}

func (r memberRecord) lastBackup() *apply.Backup {
	var last apply.Backup
	if json.Unmarshal([]byte(r.Annotations[lastBackupAnnotation]), &last) != nil {
		return nil
	}
	return &last
}
