package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/jsonpatch"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/apierr"
)

// The lock consists of annotations on the record's Secret. So taking the lock and recording an apply's intent are one
// write, which succeeds only if the record is still the one that the plan was made from.
//
// The holder renews the lock regularly. Another run takes over a lock that it has watched go unrenewed for the whole
// expiry. The holder therefore writes only while its last renewal is more recent than that. If it cannot renew, it
// pauses its writes, and continues if the lock turns out to be still its own.
const (
	holderAnnotation  = "topoform.io/locked-by"
	renewedAnnotation = "topoform.io/lock-renewed"
	// releasedAnnotation names the last holder that unlocked. If the response to an unlock is lost, it tells the holder
	// that the unlock succeeded, and that the lock was not taken from it.
	releasedAnnotation = "topoform.io/unlocked-by"

	defaultLockExpiry = 12 * time.Second
)

// ErrLockLost says that another run has taken the release over.
var ErrLockLost = errors.New("lost the release's lock: another run has taken over")

func (s Store) lockExpiry() time.Duration {
	return cmp.Or(s.LockExpiry, defaultLockExpiry)
}

// withOutageRetry makes requests wait for an apiserver that is unreachable. It is only for reads, and for writes that
// test the lock themselves.
func withOutageRetry(ctx context.Context) context.Context {
	return cluster.WithFence(ctx, func(context.Context) error { return nil })
}

// ReadWhenUnlocked reads the record once no live process holds its lock. If it has to wait, it first calls waiting.
func (s Store) ReadWhenUnlocked(ctx context.Context, waiting func(holder string)) (Snapshot, error) {
	read, err := s.Read(ctx)
	if err != nil || read.Holder() == "" {
		return read, err
	}
	waiting(read.Holder())
	var unrenewed time.Duration
	for read.Holder() != "" && unrenewed < s.lockExpiry() {
		before, asked := read, time.Now()
		parallel.Sleep(ctx, s.lockExpiry()/50)
		read, err = s.Read(withOutageRetry(ctx))
		if ctx.Err() != nil {
			return Snapshot{}, fmt.Errorf("waiting for the run by %s: %w", before.Holder(), context.Cause(ctx))
		} else if err != nil {
			return Snapshot{}, err
		}
		// A slow read counts only in part: if the apiserver was down, the holder could not renew either.
		unrenewed += min(time.Since(asked), s.lockExpiry()/10)
		if !read.Exists() || read.secret.ResourceVersion != before.secret.ResourceVersion {
			unrenewed = 0
		}
	}
	return read, nil
}

// Lock is the exclusive right to write a release.
type Lock struct {
	store  Store
	holder string
	uid    types.UID
	// renewed is when the last renewal that succeeded was sent.
	renewed atomic.Pointer[time.Time]
	// held is cancelled when the lock is lost or released.
	held    context.Context
	release context.CancelCauseFunc
}

// Lock replaces the record that was read with next, and locks it. The returned context is cancelled if the lock is
// lost. It also holds back writes whenever the lock may have been lost without the holder knowing.
func (s Store) Lock(ctx context.Context, read Snapshot, next Record) (context.Context, *Lock, error) {
	host, _ := os.Hostname()
	holder := fmt.Sprintf("%s/%d/%s", host, os.Getpid(), rand.Text()[:6])
	sent := time.Now()
	secret, err := s.write(ctx, read, next, holder)
	if err != nil {
		return nil, nil, err
	}
	l := &Lock{store: s, holder: holder, uid: secret.UID}
	l.renewed.Store(&sent)
	// A run that has timed out still has to store its record, so the lock outlives ctx.
	l.held, l.release = context.WithCancelCause(context.WithoutCancel(ctx))
	go l.keepRenewing()

	ctx, stop := context.WithCancelCause(ctx)
	context.AfterFunc(l.held, func() { stop(context.Cause(l.held)) })
	return cluster.WithFence(ctx, l.waitUntilSafeToWrite), l, nil
}

func (l *Lock) keepRenewing() {
	expiry := l.store.lockExpiry()
	for {
		parallel.Sleep(l.held, expiry/6)
		if l.held.Err() != nil {
			return
		}
		sent := time.Now()
		ctx, cancel := context.WithTimeout(l.held, expiry/2)
		err := l.patch(ctx, jsonpatch.Add(annotationPath(renewedAnnotation), sent.UTC().Format(time.RFC3339Nano)))
		cancel()
		if err == nil {
			l.renewed.Store(&sent)
		} else if errors.Is(err, ErrLockLost) {
			l.release(err)
		}
	}
}

// waitUntilSafeToWrite returns nil once the last renewal is so recent that no other run can have taken the lock.
func (l *Lock) waitUntilSafeToWrite(ctx context.Context) error {
	expiry := l.store.lockExpiry()
	for ctx.Err() == nil {
		if l.held.Err() != nil {
			return context.Cause(l.held)
		}
		if time.Since(*l.renewed.Load()) < expiry*5/6 {
			return nil
		}
		parallel.Sleep(ctx, expiry/100)
	}
	return context.Cause(ctx)
}

func annotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
}

// patch changes the record's Secret only if the lock is still ours.
func (l *Lock) patch(ctx context.Context, operations ...jsonpatch.Operation) error {
	patch, err := json.Marshal(append([]jsonpatch.Operation{jsonpatch.Test(annotationPath(holderAnnotation), l.holder)}, operations...))
	if err != nil {
		return err
	}
	_, err = l.store.secrets().Patch(ctx, RecordName(l.store.Name), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	if apierr.Classify(err) == apierr.Invalid || apierrors.IsNotFound(err) {
		return ErrLockLost
	}
	return err
}

// Save stores the record, and keeps the lock.
func (l *Lock) Save(ctx context.Context, data []byte) error {
	return l.save(ctx, data)
}

func (l *Lock) save(ctx context.Context, data []byte, more ...jsonpatch.Operation) error {
	more = append(more, jsonpatch.Add("/data/"+recordKey, data), jsonpatch.Add(annotationPath(uidAnnotation), l.uid))
	if err := l.patch(withOutageRetry(ctx), more...); err != nil {
		return l.store.writeError(err)
	}
	return nil
}

// Unlock stores the record and releases the lock. It keeps trying for some seconds after ctx has ended.
func (l *Lock) Unlock(ctx context.Context, data []byte) error {
	defer l.Abandon()
	graceCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(defaultLockExpiry, cancel) })
	defer stop()

	err := l.save(graceCtx, data, jsonpatch.Add(annotationPath(holderAnnotation), ""), jsonpatch.Add(annotationPath(releasedAnnotation), l.holder))
	if errors.Is(err, ErrLockLost) {
		if now, _ := l.store.Read(graceCtx); now.Exists() && now.secret.Annotations[releasedAnnotation] == l.holder {
			return nil
		}
	}
	return err
}

// Remove deletes the record, and the lock with it.
func (l *Lock) Remove(ctx context.Context) error {
	defer l.Abandon()
	// Detach from ctx, because a renewal that finds the record gone would cancel it before the response arrives.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), defaultLockExpiry)
	defer cancel()
	err := l.store.secrets().Delete(ctx, RecordName(l.store.Name), *metav1.NewPreconditionDeleteOptions(string(l.uid)))
	// The delete may have succeeded with its response lost, and a renewal may have found the record gone before the retry.
	if errors.Is(err, ErrLockLost) {
		if now, readErr := l.store.Read(ctx); readErr == nil && !now.Exists() {
			return nil
		}
	}
	return cluster.IgnoreNotFound(err)
}

// Abandon stops renewing, and leaves the lock to expire.
func (l *Lock) Abandon() {
	l.release(nil)
}
