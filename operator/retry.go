package operator

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/topoform/topoform/internal/kube/apierr"
)

const (
	maxRetryDelay = 5 * time.Minute
	// maxPassingRetryDelay is for a failure that time alone may cure, so that the end of an outage is soon noticed.
	maxPassingRetryDelay = 30 * time.Second
)

// backoff paces the attempts after failures. The zero backoff is due.
type backoff struct {
	failures int
	next     time.Time
}

func (b backoff) failed(now time.Time, limit time.Duration) backoff {
	return backoff{b.failures + 1, now.Add(doubled(500*time.Millisecond, b.failures+1, limit))}
}

func (b backoff) isDue(now time.Time) bool { return !now.Before(b.next) }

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
