package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// journalAnnotation holds a [restoreJournal] as JSON, on the member record.
	journalAnnotation = "topoform.io/restore"
	// bumpAnnotation holds the amount by which the last restore raised the revision. The next restore must use more.
	bumpAnnotation = "topoform.io/revision-bump"
	// movedByAnnotation is on a claim that keeps an old volume, and holds the ID of the restore that created the claim.
	movedByAnnotation = "topoform.io/moved-by"
)

// restorePhase is the stage that a restore has reached.
type restorePhase string

const (
	noRestore  restorePhase = ""
	uploading  restorePhase = "upload" // The snapshot is uploaded to a scratch volume.
	unpacking  restorePhase = "unpack" // etcdutl turns it into a data directory on a second volume.
	swapping   restorePhase = "swap"   // That volume replaces the old ones. Only its loss allows a cancellation now.
	growing    restorePhase = "grow"   // The Resizer adds the other members.
	cancelling restorePhase = "cancel"
)

// restoreJournal holds what the user confirmed, and the progress that cannot be observed from other objects. It is
// stored on the member record so that a Resizer sees it, and so that a single write both ends the swap and describes
// the new cluster.
type restoreJournal struct {
	Phase restorePhase `json:"phase"`
	Begun time.Time    `json:"begun"`
	// From is the source as the user gave it.
	From string `json:"from"`
	// File and Digest identify the snapshot, because the directory may hold a newer one when the restore resumes.
	File   string `json:"file,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Survivor and SurvivorUID identify the claim to restore from when there is no snapshot.
	Survivor    string    `json:"survivor,omitempty"`
	SurvivorUID types.UID `json:"survivorUID,omitempty"`
	// Bump is the value of etcdutl's --bump-revision.
	Bump int64 `json:"bump"`
	// Volume is the PersistentVolume that holds the restored data. It is set once unpacking has succeeded.
	Volume string `json:"volume,omitempty"`
}

// id is unique to this restore. It goes into the names of its objects and into the new cluster's token.
func (j restoreJournal) id() string {
	return strconv.FormatInt(j.Begun.UnixMilli(), 36)
}

func (j restoreJournal) source() string { return cmp.Or(j.File, j.Survivor) }

func (j restoreJournal) encode() string {
	encoded, _ := json.Marshal(j) // Marshaling these field types cannot fail.
	return string(encoded)
}

func (r memberRecord) journal() (j restoreJournal, err error) {
	if text, found := r.Annotations[journalAnnotation]; found {
		if err := json.Unmarshal([]byte(text), &j); err != nil {
			return restoreJournal{}, unmanageableError("annotation %s of ConfigMap/%s: %v", journalAnnotation, r.Name, err)
		}
	}
	return j, nil
}

func (r memberRecord) revisionBump() int64 {
	bump, _ := strconv.ParseInt(r.Annotations[bumpAnnotation], 10, 64)
	return bump
}

// needsExclusiveAccess reports whether nothing but the restore may change the StatefulSet and its claims.
func (j restoreJournal) needsExclusiveAccess() bool {
	return j.Phase != noRestore && j.Phase != growing
}

// refuseDuringRestore keeps an apply or the operator from starting pods or deleting claims during a restore.
func (r memberRecord) refuseDuringRestore(name string) error {
	j, err := r.journal()
	if err != nil || !j.needsExclusiveAccess() {
		return err
	}
	return unmanageableError("%s", j.unfinishedMessage(r.Namespace, name))
}

func (j restoreJournal) unfinishedMessage(namespace, name string) string {
	text := "a restore has been under way since " + j.Begun.Format(time.RFC3339) + ". If it has stopped, "
	cancel := fmt.Sprintf("topoform etcd restore %s -n %s --cancel", name, namespace)
	switch j.Phase {
	case cancelling:
		return text + "finish cancelling it with `" + cancel + "`"
	case uploading, unpacking:
		return text + "finish it with `" + restoreCommand(namespace, name, j.From) + "`, or give it up with `" + cancel + "`"
	}
	return text + "finish it with `" + restoreCommand(namespace, name, j.From) + "`"
}

func restoreCommand(namespace, name, from string) string {
	return fmt.Sprintf("topoform etcd restore %s -n %s --from %s", name, namespace, from)
}

// beginJournal writes the journal to the member record. It fails if the record has changed since it was read.
func (s *session) beginJournal(ctx context.Context, set *memberSet, r memberRecord, j restoreJournal) (err error) {
	configMaps := s.client.Typed.CoreV1().ConfigMaps(set.Namespace)
	if r.exists() {
		next := r.DeepCopy()
		next.Annotations[journalAnnotation] = j.encode()
		_, err = configMaps.Update(ctx, next, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	}
	_, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name:            set.recordName(),
		Annotations:     map[string]string{formatAnnotation: recordFormat, journalAnnotation: j.encode()},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: set.Name, UID: set.UID}},
	}}, metav1.CreateOptions{FieldManager: fieldManager})
	return err
}

// replaceJournal writes the next journal, or removes the journal if next is empty. It fails if the journal has changed
// since it was read. The rest of the record may change, as it can during a long upload.
func (s *session) replaceJournal(ctx context.Context, r memberRecord, next restoreJournal) error {
	const path = `"/metadata/annotations/topoform.io~1restore"`
	change := `{"op":"remove","path":` + path + `}`
	if next.Phase != noRestore {
		change = fmt.Sprintf(`{"op":"replace","path":%s,"value":%s}`, path, jsonString(next.encode()))
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":%s,"value":%s},%s]`, path, jsonString(r.Annotations[journalAnnotation]), change)
	_, err := s.client.Typed.CoreV1().ConfigMaps(r.Namespace).Patch(ctx, r.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	return err
}

// restoredRecord returns the member record of the restored cluster. It lists the only member as already started, so
// that no pod can bootstrap another cluster. The cluster ID is recorded later, when the member first responds.
func restoredRecord(o *restoreObservation) memberRecord {
	restored := &observation{set: o.set, record: o.record}
	restored.instances = []instance{{name: o.set.podName(0), role: voter, started: true}}
	restored.claims[0] = o.claims[o.set.claimName(0)]
	r := newMemberRecord(restored)
	j := o.journal
	j.Phase = growing
	delete(r.Annotations, versionAnnotation) // The restored data may need a different etcd version.
	maps.Copy(r.Annotations, map[string]string{journalAnnotation: j.encode(), bumpAnnotation: strconv.FormatInt(j.Bump, 10)})
	return r
}
