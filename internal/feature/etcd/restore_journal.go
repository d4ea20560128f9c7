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
	// journalAnnotation holds a [journal], on the record.
	journalAnnotation = "topoform.io/restore"
	// bumpAnnotation is by how much the last restore raised the revision. The next must exceed it.
	bumpAnnotation = "topoform.io/revision-bump"
)

// phase is how far a restore has got.
type restorePhase string

const (
	noRestore  restorePhase = ""
	uploading  restorePhase = "upload" // the snapshot goes to a volume of its own
	unpacking  restorePhase = "unpack" // etcdutl makes a member's data of it, on another
	swapping   restorePhase = "swap"   // the old volumes make way for that one; there is no way back
	growing    restorePhase = "grow"   // the Resizer is in charge again
	cancelling restorePhase = "cancel"
)

// journal is what the user has agreed to, and the little that cannot be observed. It is kept on the record, so
// that a Resizer sees it, and so that one write both ends the swap and describes the new cluster.
type restoreJournal struct {
	Phase restorePhase `json:"phase"`
	Begun time.Time    `json:"begun"`
	// From is the source as the user gave it.
	From string `json:"from"`
	// File and Digest are those of the snapshot. A folder may have a newer one by the time that the restore resumes.
	File   string `json:"file,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Survivor and SurvivorUID are those of the claim to read in its place.
	Survivor    string    `json:"survivor,omitempty"`
	SurvivorUID types.UID `json:"survivorUID,omitempty"`
	Bump        int64     `json:"bump"`
	// Volume is the PersistentVolume with the restored data, once that is complete.
	Volume string `json:"volume,omitempty"`
}

// id tells the objects of this restore from those of another, and the new cluster from the old.
func (j restoreJournal) id() string {
	return strconv.FormatInt(j.Begun.UnixMilli(), 36)
}

func (j restoreJournal) source() string { return cmp.Or(j.File, j.Survivor) }

func (j restoreJournal) encode() string {
	encoded, _ := json.Marshal(j) // It has no field that can fail.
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

// needsExclusiveAccess reports whether the restore must be alone with the StatefulSet and its claims.
func (j restoreJournal) needsExclusiveAccess() bool {
	return j.Phase != noRestore && j.Phase != growing
}

// refuseDuringRestore keeps an apply or an operator from starting pods, or clearing volumes, under a restore.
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

// beginJournal fails if the record has changed since it was read.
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

// replaceJournal fails if the journal has changed since it was read. The rest of the record may have, during
// a long upload. An empty journal ends the restore.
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

// restoredRecord describes a cluster whose one member has started before, so that no pod can found another.
// Its ID is recorded when it first answers.
func restoredRecord(o *restoreObservation) memberRecord {
	restored := &observation{set: o.set, record: o.record}
	restored.instances = []instance{{name: o.set.podName(0), role: voter, started: true}}
	restored.claims[0] = o.claims[o.set.claimName(0)]
	r, j := newMemberRecord(restored), o.journal
	j.Phase = growing
	delete(r.Annotations, versionAnnotation) // The restored data may need another.
	maps.Copy(r.Annotations, map[string]string{journalAnnotation: j.encode(), bumpAnnotation: strconv.FormatInt(j.Bump, 10)})
	return r
}
