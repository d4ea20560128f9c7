package release

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/topoform/topoform/release/internal/store"
)

var (
	// ErrNotFound says that a namespace has no release of that name.
	ErrNotFound = errors.New("not found")
	// ErrRolledBack is part of the error of an atomic apply that has failed and was undone.
	ErrRolledBack = errors.New("rolled back")
	// ErrSuspended is returned to an operator that applies or repairs a suspended release.
	ErrSuspended = errors.New("the release is suspended")
	// ErrLockLost says that another run has taken the release's lock. An atomic apply is not undone after this error.
	ErrLockLost = store.ErrLockLost
	// ErrNoNamespace says that the release's namespace does not exist, and [Spec.CreateNamespace] is not set.
	ErrNoNamespace = errors.New("does not exist")
	// ErrHooksUnreadable says that a release can only be deleted with [Policy.NoHooks].
	ErrHooksUnreadable = errors.New("its delete hooks cannot be read")
)

// RefusedError says that topoform has refused a change before writing anything.
type RefusedError struct {
	// Problems joins an [apply.ObjectError] for each object at fault.
	Problems error
	preview  bool
}

func (e *RefusedError) Error() string {
	if e.preview {
		return "apply would be refused:\n" + e.Problems.Error()
	}
	return "refused, with nothing written:\n" + e.Problems.Error()
}

func (e *RefusedError) Unwrap() error { return e.Problems }

// newRefusedError wraps problems in a [RefusedError]. If ctx has ended, that is the real cause, and is returned
// instead.
func newRefusedError(ctx context.Context, problems error, preview bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return &RefusedError{Problems: problems, preview: preview}
}

// TimeoutError is a [context.DeadlineExceeded] that says how long was allowed.
type TimeoutError time.Duration

func (e TimeoutError) Error() string { return fmt.Sprintf("timed out after %s", time.Duration(e)) }
func (TimeoutError) Unwrap() error   { return context.DeadlineExceeded }

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, TimeoutError(timeout))
}

func notFoundError(s store.Store) error {
	return fmt.Errorf("release %s: %w in namespace %s", s.Name, ErrNotFound, s.Namespace)
}
