package cluster

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/topoform/topoform/internal/base/parallel"
)

// An apiserver that has just started answers /apis before it has learnt of CRDs and aggregated APIs, with no
// sign that any are missing. A chart would be rendered without them, and their objects pruned.

const (
	startupTimeout  = time.Minute
	startupInterval = 200 * time.Millisecond
)

// ErrStarting says that the apiserver has not finished starting, so that what it serves is not known.
var ErrStarting = errors.New("the apiserver is still starting, and does not yet list all that it serves")

// failedStartupCheck matches the checks of /readyz that pass for good once an apiserver is up. Its others, such as
// those of etcd, say nothing of discovery.
var failedStartupCheck = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\[-\](poststarthook/|autoregister-completion|informer-sync)`)
})

// checkStarted returns ErrStarting, or the error of a server that gives no answer. Any other answer passes,
// since some proxies do not let /readyz be read. Nor does an apiserver that has yet to read its roles.
func (c *Client) checkStarted(ctx context.Context) (hidden bool, err error) {
	var status int
	report, err := c.raw.Get().AbsPath("/readyz").Do(ctx).StatusCode(&status).Raw()
	switch {
	case status == 0:
		return false, err
	case status == http.StatusInternalServerError && failedStartupCheck().Match(report):
		return false, ErrStarting
	}
	return status == http.StatusUnauthorized || status == http.StatusForbidden, nil
}

// readWhenStarted runs read when the apiserver is up, and again if that may have restarted meanwhile.
func (c *Client) readWhenStarted(ctx context.Context, read func(context.Context) error) error {
	for deadline := time.Now().Add(startupTimeout); ; parallel.Sleep(ctx, startupInterval) {
		err := c.readIfStarted(ctx, read)
		if !errors.Is(err, ErrStarting) || time.Now().After(deadline) {
			return err
		}
	}
}

func (c *Client) readIfStarted(ctx context.Context, read func(context.Context) error) error {
	hidden, err := c.checkStarted(ctx)
	if err != nil {
		return err
	}
	var interrupted atomic.Bool
	group, watched := parallel.WithContext(context.WithValue(ctx, interruptionKey{}, &interrupted))
	group.Go(func() error { return read(watched) })
	group.Go(func() error { _, err := c.checkStarted(watched); return err })
	readErr := group.Wait()
	if hidden {
		stillHidden, err := c.checkStarted(ctx)
		if !stillHidden {
			return cmp.Or(err, ErrStarting)
		}
	}
	if readErr == nil && interrupted.Load() {
		return ErrStarting
	}
	return readErr
}

type interruptionKey struct{}

// noteInterruption tells readIfStarted that a connection broke. The repeated request may reach a new apiserver.
func noteInterruption(ctx context.Context) {
	if interrupted, ok := ctx.Value(interruptionKey{}).(*atomic.Bool); ok {
		interrupted.Store(true)
	}
}
