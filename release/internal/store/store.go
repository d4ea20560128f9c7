// Package store keeps one release's record and revisions in Secrets of its namespace. It treats their content as opaque
// bytes. [Store.Read] returns a [Snapshot] of the record, and [Store.Lock] replaces that snapshot and locks the release
// in one write.
package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/topoform/topoform/cluster"
)

const (
	// SuspendedLabel is "true" on the record of a suspended release, so that a watch of metadata can see it.
	SuspendedLabel = "topoform.io/suspended"
	// MaxRecordSize is what fits in a Secret.
	MaxRecordSize = corev1.MaxSecretSize

	// recordLabel holds the release's name.
	recordLabel                   = "topoform.io/record"
	recordType  corev1.SecretType = "topoform.io/release"
	recordKey                     = "record"
	// uidAnnotation repeats the UID of the record's Secret. In a copy that was restored from a backup, the two differ.
	uidAnnotation = "topoform.io/uid"

	// fieldManager writes the Secrets. It differs from the release's field manager, whose objects may be pruned.
	fieldManager = "topoform"
)

// ErrConflict means that the record has changed since it was read, so a plan that was made from it must be made again.
var ErrConflict = errors.New("the release changed while it was being planned")

// Store reads and writes the Secrets of one release.
type Store struct {
	Cluster         *cluster.Client
	Namespace, Name string
	// LockExpiry is for tests.
	LockExpiry time.Duration
}

// Record is a record that is to be written.
type Record struct {
	Data      []byte
	Suspended bool
}

// Snapshot is a record as it was read. The zero Snapshot is that of a release that has none.
type Snapshot struct{ secret *corev1.Secret }

// Exists reports whether there is a record.
func (s Snapshot) Exists() bool { return s.secret != nil }

// Release names the release of a record that exists.
func (s Snapshot) Release() (namespace, name string) {
	return s.secret.Namespace, s.secret.Labels[recordLabel]
}

// Data returns the content of a record that exists.
func (s Snapshot) Data() []byte { return s.secret.Data[recordKey] }

// UID returns the UID of the Secret of a record that exists.
func (s Snapshot) UID() types.UID { return s.secret.UID }

// Holder names the run that holds the lock, which may have died since. It is "" if the record is not locked.
func (s Snapshot) Holder() string {
	if s.secret == nil {
		return ""
	}
	return s.secret.Annotations[holderAnnotation]
}

// Restored reports whether the Secret is a copy of the one that topoform wrote, as after a restore from a backup.
func (s Snapshot) Restored() bool {
	if uid, noted := s.secret.Annotations[uidAnnotation]; noted {
		return uid != string(s.secret.UID)
	}
	return !slices.ContainsFunc(s.secret.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager })
}

// RecordName names the Secret that holds a release's record.
func RecordName(release string) string {
	return "topoform-release." + release
}

func (s Store) secrets() corev1client.SecretInterface {
	return s.Cluster.Typed.CoreV1().Secrets(s.Namespace)
}

func (s Store) secretMetadata() metadata.ResourceInterface {
	return s.Cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(s.Namespace)
}

// List reads the records of a namespace, or of all if it is empty.
func List(ctx context.Context, client *cluster.Client, namespace string) ([]Snapshot, error) {
	list, err := client.Typed.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{LabelSelector: recordLabel})
	if err != nil {
		return nil, fmt.Errorf("listing releases: %w", err)
	}
	snapshots := make([]Snapshot, len(list.Items))
	for i := range list.Items {
		snapshots[i] = Snapshot{&list.Items[i]}
	}
	return snapshots, nil
}

// Read reads the record, locked or not.
func (s Store) Read(ctx context.Context) (Snapshot, error) {
	secret, err := s.secrets().Get(ctx, RecordName(s.Name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Snapshot{}, nil
	} else if err != nil {
		return Snapshot{}, fmt.Errorf("reading the record of release %s: %w", s.Name, err)
	}
	return Snapshot{secret}, nil
}

// Unchanged reports whether the record is still the one that was read. It fetches only metadata, so it costs the same
// for a release of any size.
func (s Store) Unchanged(ctx context.Context, read Snapshot) (bool, error) {
	live, err := s.secretMetadata().Get(ctx, RecordName(s.Name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return !read.Exists(), nil
	} else if err != nil {
		return false, fmt.Errorf("reading the record of release %s: %w", s.Name, err)
	}
	return read.Exists() && live.ResourceVersion == read.secret.ResourceVersion, nil
}

// Replace stores next without taking the lock. It returns [ErrConflict] if the record has changed since it was read.
func (s Store) Replace(ctx context.Context, read Snapshot, next Record) (Snapshot, error) {
	secret, err := s.write(ctx, read, next, "")
	return Snapshot{secret}, err
}

// write creates or updates the record's Secret, with holder as the holder of the lock.
func (s Store) write(ctx context.Context, read Snapshot, next Record, holder string) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: RecordName(s.Name)}, Type: recordType}
	if read.Exists() {
		secret = read.secret.DeepCopy()
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, uidAnnotation, string(secret.UID))
	}
	secret.Data = map[string][]byte{recordKey: next.Data}
	metav1.SetMetaDataLabel(&secret.ObjectMeta, recordLabel, s.Name)
	metav1.SetMetaDataLabel(&secret.ObjectMeta, SuspendedLabel, strconv.FormatBool(next.Suspended))
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, holderAnnotation, holder)

	var err error
	if read.Exists() {
		secret, err = s.secrets().Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
	} else {
		secret, err = s.secrets().Create(ctx, secret, metav1.CreateOptions{FieldManager: fieldManager})
	}
	if err == nil {
		return secret, nil
	}
	changedSinceRead := apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) && read.Exists()
	if !changedSinceRead {
		return nil, s.writeError(err)
	}
	// The conflict may be with an earlier attempt of this same write, whose response was lost.
	if now, err := s.Read(ctx); err == nil && holder != "" && now.Holder() == holder {
		return now.secret, nil
	}
	return nil, ErrConflict
}

func (s Store) writeError(err error) error {
	return fmt.Errorf("writing the record of release %s: %w", s.Name, err)
}
