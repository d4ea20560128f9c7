package operator

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const maxRetryDelay = 5 * time.Minute

// attempt is the back-off after failures.
type attempt struct {
	failures int
	next     time.Time
}

func (a *attempt) failed() {
	a.failures++
	a.next = time.Now().Add(doubled(500*time.Millisecond, a.failures, maxRetryDelay))
}

func (a *attempt) due() bool { return !time.Now().Before(a.next) }

// doubled is the delay before the nth attempt, counted from 1.
func doubled(first time.Duration, n int, limit time.Duration) time.Duration {
	return min(first<<min(n-1, 20), limit)
}

// transient reports whether an error is of an apiserver that is away or busy, and not a refusal.
func transient(err error) bool {
	var (
		network *net.OpError
		answer  apierrors.APIStatus
	)
	return errors.As(err, &network) || errors.Is(err, io.EOF) || errors.Is(err, context.DeadlineExceeded) ||
		apierrors.IsTooManyRequests(err) || errors.As(err, &answer) && answer.Status().Code >= 500
}
