package operator

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/topoform/topoform/internal/apierr"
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
	// A name may fail to resolve while a pod's network comes up.
	_, network := errors.AsType[*net.OpError](err)
	kind := apierr.Classify(err)
	return network || kind == apierr.Transient || kind == apierr.WebhookDown || errors.Is(err, context.DeadlineExceeded)
}
