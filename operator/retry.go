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
	// maxTransientRetryDelay is shorter, so that the operator soon notices the end of an outage.
	maxTransientRetryDelay = 30 * time.Second
)

// backoff says when to retry after failures. The zero value allows an attempt at once.
type backoff struct {
	failures int
	next     time.Time
}

func (b backoff) afterFailure(now time.Time, limit time.Duration) backoff {
	return backoff{b.failures + 1, now.Add(exponentialDelay(500*time.Millisecond, b.failures+1, limit))}
}

func (b backoff) isDue(now time.Time) bool { return !now.Before(b.next) }

// exponentialDelay returns the delay before the nth retry, counted from 1.
func exponentialDelay(first time.Duration, n int, limit time.Duration) time.Duration {
	return min(first<<min(n-1, 20), limit)
}

// isNewError reports whether err is worth logging: it is not nil, and its message differs from the previous error's.
func isNewError(err, previous error) bool {
	return err != nil && (previous == nil || previous.Error() != err.Error())
}

// isTransient reports whether err means that the apiserver or a webhook is unreachable or busy, so a retry may work.
func isTransient(err error) bool {
	// Network errors include DNS failures, which happen while a pod's network is coming up.
	_, network := errors.AsType[*net.OpError](err)
	kind := apierr.Classify(err)
	return network || kind == apierr.Transient || kind == apierr.WebhookDown || errors.Is(err, context.DeadlineExceeded)
}
