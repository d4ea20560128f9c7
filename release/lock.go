package release

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/topoform/topoform/apply"
)

// The lock is two annotations on the record, so that taking it and recording an apply's intent are one
// write, which succeeds only if the record is still the one that the plan was made from.
const (
	holderAnnotation  = "topoform.io/locked-by"
	renewedAnnotation = "topoform.io/lock-renewed"

	// defaultLockExpiry is how long a lock must be seen to stand still before it is taken. No clocks are compared.
	defaultLockExpiry = 12 * time.Second
)

var (
	// errOvertaken says that the record has changed since it was read, so the plan must be made again.
	errOvertaken = errors.New("the release changed while it was being planned")
	errLockLost  = errors.New("lost the release's lock: another run may have taken over")
)

func (r *Runner) expiry() time.Duration {
	return cmp.Or(r.lockExpiry, defaultLockExpiry)
}

// readUnlocked reads the record once no live process holds its lock.
func (r *Runner) readUnlocked(ctx context.Context, s store) (saved, error) {
	var version string
	var since time.Time
	for {
		read, err := s.read(ctx)
		switch {
		case err != nil || !read.locked():
			return read, err
		case version == "":
			r.report(s.name, apply.Event{Message: "waiting for the run by " + read.secret.Annotations[holderAnnotation]})
			fallthrough
		case version != read.secret.ResourceVersion:
			version, since = read.secret.ResourceVersion, time.Now()
		case time.Since(since) >= r.expiry():
			return read, nil
		}
		select {
		case <-ctx.Done():
			return saved{}, fmt.Errorf("waiting for the run by %s: %w", read.secret.Annotations[holderAnnotation], context.Cause(ctx))
		case <-time.After(r.expiry() / 50):
		}
	}
}

// lock is the sole right to write a release.
type lock struct {
	store
	holder string
	uid    types.UID
	stop   context.CancelCauseFunc
}

// lock stores next in place of what was read, and locks it. The context ends if the lock is lost.
func (r *Runner) lock(ctx context.Context, s store, read saved, next *record) (context.Context, *lock, error) {
	host, _ := os.Hostname()
	holder := fmt.Sprintf("%s/%d/%s", host, os.Getpid(), rand.Text()[:6])
	secret, err := s.replace(ctx, read, next, holder)
	if err != nil {
		return nil, nil, err
	}
	l := &lock{store: s, holder: holder, uid: secret.UID}
	ctx, l.stop = context.WithCancelCause(ctx)
	go l.renew(ctx, r.expiry())
	return ctx, l, nil
}

// replace stores next in place of what was read, locked by holder if there is one.
func (s store) replace(ctx context.Context, read saved, next *record, holder string) (*corev1.Secret, error) {
	data, err := s.encode(next)
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: RecordName(s.name)}, Type: recordType}
	if read.secret != nil {
		secret = read.secret.DeepCopy()
	}
	secret.Data = map[string][]byte{recordKey: data}
	metav1.SetMetaDataLabel(&secret.ObjectMeta, recordLabel, s.name)
	metav1.SetMetaDataLabel(&secret.ObjectMeta, SuspendedLabel, strconv.FormatBool(next.Suspended))
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, holderAnnotation, holder)
	if read.secret == nil {
		secret, err = s.secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: storeManager})
	} else {
		secret, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: storeManager})
	}
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) && read.secret != nil {
		return nil, errOvertaken
	} else if err != nil {
		return nil, fmt.Errorf("writing the record of release %s: %w", s.name, err)
	}
	return secret, nil
}

// renew keeps the lock moving, and gives up the run before anyone else could think it dead.
func (l *lock) renew(ctx context.Context, expiry time.Duration) {
	patience := expiry * 5 / 6
	deadline := time.AfterFunc(patience, func() { l.stop(errLockLost) })
	defer deadline.Stop()
	_ = wait.PollUntilContextCancel(ctx, expiry/6, false, func(ctx context.Context) (bool, error) {
		sent := time.Now()
		err := l.patch(ctx, patchOperation{"add", annotationPath(renewedAnnotation), sent.UTC().Format(time.RFC3339Nano)})
		if err == nil {
			deadline.Reset(patience - time.Since(sent))
		} else if errors.Is(err, errLockLost) {
			l.stop(err)
		}
		return false, nil
	})
}

type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func annotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
}

// patch changes the record's Secret only if the lock is still ours.
func (l *lock) patch(ctx context.Context, operations ...patchOperation) error {
	patch, err := json.Marshal(append([]patchOperation{{"test", annotationPath(holderAnnotation), l.holder}}, operations...))
	if err != nil {
		return err
	}
	_, err = l.secrets.Patch(ctx, RecordName(l.name), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: storeManager})
	if apierrors.IsInvalid(err) || apierrors.IsNotFound(err) {
		return errLockLost
	}
	return err
}

// save stores the record, and keeps the lock.
func (l *lock) save(ctx context.Context, r *record, more ...patchOperation) error {
	data, err := l.encode(r)
	if err != nil {
		return err
	}
	transient := func(err error) bool { return !errors.Is(err, errLockLost) && ctx.Err() == nil }
	err = retry.OnError(retry.DefaultBackoff, transient, func() error {
		return l.patch(ctx, append(more, patchOperation{"add", "/data/" + recordKey, data})...)
	})
	if err != nil {
		return fmt.Errorf("writing the record of release %s: %w", l.name, err)
	}
	return nil
}

// unlock stores the record and gives up the lock, even for a run that was interrupted.
func (l *lock) unlock(ctx context.Context, r *record) error {
	defer l.stop(nil)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), defaultLockExpiry)
	defer cancel()
	return l.save(ctx, r, patchOperation{"add", annotationPath(holderAnnotation), ""})
}

// remove deletes the record, and the lock with it.
func (l *lock) remove(ctx context.Context) error {
	defer l.stop(nil)
	err := l.secrets.Delete(ctx, RecordName(l.name), *metav1.NewPreconditionDeleteOptions(string(l.uid)))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
