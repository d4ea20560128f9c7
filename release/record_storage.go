package release

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/release/internal/store"
)

// SuspendedLabel is "true" on the record of a suspended release, so that a watch of metadata can see it.
const SuspendedLabel = store.SuspendedLabel

// RecordName names the Secret that holds a release's record.
func RecordName(release string) string {
	return store.RecordName(release)
}

// savedRecord is a decoded record, together with the snapshot of the Secret that it was read from.
type savedRecord struct {
	record
	store.Snapshot
}

func (r *Runner) store(namespace, name string) store.Store {
	return store.Store{Cluster: r.Cluster, Namespace: namespace, Name: name, LockExpiry: r.lockExpiry}
}

func readRecord(ctx context.Context, s store.Store) (savedRecord, error) {
	snapshot, err := s.Read(ctx)
	if err != nil {
		return savedRecord{}, err
	}
	return decodeSnapshot(snapshot)
}

func decodeSnapshot(snapshot store.Snapshot) (savedRecord, error) {
	if !snapshot.Exists() {
		return savedRecord{record: record{Format: recordFormat}}, nil
	}
	decoded, err := decodeRecord(snapshot.Data())
	if err != nil {
		namespace, name := snapshot.Release()
		return savedRecord{}, fmt.Errorf("the release record in Secret %s/%s cannot be read: %w", namespace, RecordName(name), err)
	}
	if snapshot.Restored() {
		decoded.Inventory = decoded.Inventory.AsRestored()
	}
	return savedRecord{decoded, snapshot}, nil
}

func decodeRecord(data []byte) (record, error) {
	plain, err := decompress(data)
	if err != nil {
		return record{}, err
	}
	// A later format may change everything except this header.
	var header struct {
		Format int `json:"format"`
	}
	var decoded record
	isKnown := func(format int) bool { return oldestFormat <= format && format <= recordFormat }
	err = json.Unmarshal(plain, &decoded)
	if err == nil && isKnown(decoded.Format) {
		return decoded, nil
	}
	if headerErr := json.Unmarshal(plain, &header); headerErr == nil && !isKnown(header.Format) {
		return record{}, fmt.Errorf("it has format %d, and this topoform reads up to format %d: upgrade topoform", header.Format, recordFormat)
	}
	return record{}, err
}

func (r record) encode() (store.Record, error) {
	data, err := r.compressWithin(store.MaxRecordSize)
	return store.Record{Data: data, Suspended: r.Suspended}, err
}

func (r record) compressWithin(size int) ([]byte, error) {
	data, err := gzipJSON(r)
	if err == nil && len(data) > size {
		err = fmt.Errorf("the record of %d objects does not fit in a Secret: split the release", len(r.Inventory))
	}
	return data, err
}

// checkRecordSize refuses a record that would no longer fit in its Secret once the objects are written. Their UIDs and
// hashes do not compress and make up most of a record, so it fills in random ones and measures the result.
func checkRecordSize(intent record) error {
	const (
		alwaysFits = 2000
		// headroom is for what a record can gain with no change to the chart, such as the message of a failure.
		headroom = 32 << 10
	)
	if len(intent.Inventory) <= alwaysFits {
		return nil
	}
	randomHash := func() string {
		random := make([]byte, 10)
		_, _ = rand.Read(random)
		return hex.EncodeToString(random)
	}
	outcome := intent
	outcome.Inventory = slices.Clone(intent.Inventory)
	for i, entry := range outcome.Inventory {
		willBeWritten := entry.Hash == "" && (entry.Role == apply.Applied || entry.Role == apply.Inherited)
		if !willBeWritten {
			continue
		}
		entry.UID, entry.Hash, entry.Fields = types.UID(uuid.NewString()), randomHash(), randomHash()
		if slices.Contains([]string{"apps", "batch", "admissionregistration.k8s.io"}, entry.Group) || entry.Kind == "Pod" {
			entry.Order, entry.Generation = randomHash(), int64(i)
		}
		if entry.Kind == "Job" {
			entry.Run = randomHash()
		}
		outcome.Inventory[i] = entry
	}
	_, err := outcome.compressWithin(store.MaxRecordSize - headroom)
	return err
}

// recordLock is a [store.Lock] that takes decoded records.
type recordLock struct{ *store.Lock }

func (l recordLock) save(ctx context.Context, r record) error {
	encoded, err := r.encode()
	if err != nil {
		return err
	}
	return l.Save(ctx, encoded.Data)
}

// finishRun stores the record of a run that has ended with runErr, and releases the lock. If the lock was lost, that is
// the cause of every other error, so it is the only one returned.
func (l recordLock) finishRun(ctx context.Context, next record, runErr error) error {
	err := l.unlock(ctx, next)
	if errors.Is(err, ErrLockLost) {
		return ErrLockLost
	}
	return errors.Join(runErr, err)
}

func (l recordLock) unlock(ctx context.Context, r record) error {
	encoded, err := r.encode()
	if err != nil {
		l.Abandon()
		return err
	}
	return l.Unlock(ctx, encoded.Data)
}
