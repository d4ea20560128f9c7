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

// The lock is annotations on the record, so that taking it and recording an apply's intent are one write, which
// succeeds only if the record is still the one that the plan was made from.
//
// Another run takes a lock that it has seen stand still for the expiry. So the holder writes only while its last
// renewal is younger than that. If it cannot renew, it pauses, and carries on if the lock turns out to be its own still.
const (
	holderAnnotation  = "topoform.io/locked-by"
	renewedAnnotation = "topoform.io/lock-renewed"
	// releasedAnnotation lets a holder tell its own unlock, whose answer was lost, from a lock that was taken from it.
	releasedAnnotation = "topoform.io/unlocked-by"

	defaultLockExpiry = 12 * time.Second
)

// ErrLockLost says that another run has taken the release over.
var ErrLockLost = errors.New("lost the release's lock: another run has taken over")

func (s Store) lockExpiry() time.Duration {
	return cmp.Or(s.LockExpiry, defaultLockExpiry)
}

// withOutageRetry lets requests wait for an apiserver that is away. It is for reads, and for writes that test the lock themselves.
func withOutageRetry(ctx context.Context) context.Context {
	return cluster.WithFence(ctx, func(context.Context) error { return nil })
}

// ReadUnlocked reads the record once no live process holds its lock. It tells waiting of the first holder that it meets.
func (s Store) ReadUnlocked(ctx context.Context, waiting func(holder string)) (Snapshot, error) {
	read, err := s.Read(ctx)
	if err != nil || read.Holder() == "" {
		return read, err
	}
	waiting(read.Holder())
	for standstill := time.Duration(0); read.Holder() != "" && standstill < s.lockExpiry(); {
		before, asked := read, time.Now()
		parallel.Sleep(ctx, s.lockExpiry()/50)
		if read, err = s.Read(withOutageRetry(ctx)); ctx.Err() != nil {
			return Snapshot{}, fmt.Errorf("waiting for the run by %s: %w", before.Holder(), context.Cause(ctx))
		} else if err != nil {
			return Snapshot{}, err
		}
		// While we could not read, the holder could not renew.
		standstill += min(time.Since(asked), s.lockExpiry()/10)
		if !read.Exists() || read.secret.ResourceVersion != before.secret.ResourceVersion {
			standstill = 0
		}
	}
	return read, nil
}

// Lock is the sole right to write a release.
type Lock struct {
	store  Store
	holder string
	uid    types.UID
	// renewed is when the last renewal that succeeded was sent.
	renewed atomic.Pointer[time.Time]
	// held ends when the lock is lost or given up.
	held    context.Context
	release context.CancelCauseFunc
}

// Lock stores next in place of what was read, and locks it. The context ends if the lock is lost, and no write
// made under it is sent while that could have happened unseen.
func (s Store) Lock(ctx context.Context, read Snapshot, next Record) (context.Context, *Lock, error) {
	host, _ := os.Hostname()
	holder, sent := fmt.Sprintf("%s/%d/%s", host, os.Getpid(), rand.Text()[:6]), time.Now()
	secret, err := s.write(ctx, read, next, holder)
	if err != nil {
		return nil, nil, err
	}
	l := &Lock{store: s, holder: holder, uid: secret.UID}
	l.renewed.Store(&sent)
	// A run that is out of time still cleans up, and needs the lock for that.
	l.held, l.release = context.WithCancelCause(context.WithoutCancel(ctx))
	go l.keepRenewing()

	ctx, stop := context.WithCancelCause(ctx)
	context.AfterFunc(l.held, func() { stop(context.Cause(l.held)) })
	return cluster.WithFence(ctx, l.waitUntilSafeToWrite), l, nil
}

func (l *Lock) keepRenewing() {
	expiry := l.store.lockExpiry()
	for parallel.Sleep(l.held, expiry/6); l.held.Err() == nil; parallel.Sleep(l.held, expiry/6) {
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

// waitUntilSafeToWrite returns once it is safe to send a write.
func (l *Lock) waitUntilSafeToWrite(ctx context.Context) error {
	expiry := l.store.lockExpiry()
	for ; ctx.Err() == nil; parallel.Sleep(ctx, expiry/100) {
		if l.held.Err() != nil {
			return context.Cause(l.held)
		}
		if time.Since(*l.renewed.Load()) < expiry*5/6 {
			return nil
		}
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

// Unlock stores the record and gives up the lock. It has some seconds for that after the context has ended.
func (l *Lock) Unlock(ctx context.Context, data []byte) error {
	defer l.Abandon()
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(defaultLockExpiry, cancel) })
	defer stop()

	err := l.save(lasting, data, jsonpatch.Add(annotationPath(holderAnnotation), ""), jsonpatch.Add(annotationPath(releasedAnnotation), l.holder))
	if errors.Is(err, ErrLockLost) {
		if now, _ := l.store.Read(lasting); now.Exists() && now.secret.Annotations[releasedAnnotation] == l.holder {
			return nil
		}
	}
	return err
}

// Remove deletes the record, and the lock with it.
func (l *Lock) Remove(ctx context.Context) error {
	defer l.Abandon()
	// A renewal that finds the record gone would end the context before the answer is in.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), defaultLockExpiry)
	defer cancel()
	err := l.store.secrets().Delete(ctx, RecordName(l.store.Name), *metav1.NewPreconditionDeleteOptions(string(l.uid)))
	if errors.Is(err, ErrLockLost) { // The answer may have been lost, and a renewal may have come before the next attempt.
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
