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

// An apiserver that has just started answers /apis before it has loaded CRDs and aggregated APIs, and gives no sign
// that any are missing. A chart would be rendered without them, and their objects would be pruned. So discovery is
// trusted only if /readyz shows that startup is complete.

const (
	startupTimeout  = time.Minute
	startupInterval = 200 * time.Millisecond
)

// ErrStarting says that the apiserver has not finished starting, so that what it serves is not known.
var ErrStarting = errors.New("the apiserver is still starting, and does not yet list all that it serves")

// failedStartupCheck matches the checks of /readyz that fail only while an apiserver is starting. Its other checks,
// such as those of etcd, say nothing about discovery.
var failedStartupCheck = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\[-\](poststarthook/|autoregister-completion|informer-sync)`)
})

// checkStarted returns ErrStarting if the apiserver is starting, or the error of a request that got no response. Any
// other response passes, because some proxies do not allow /readyz. denied is set for a 401 or a 403, which may come
// from such a proxy, or from an apiserver that has not yet loaded its RBAC rules.
func (c *Client) checkStarted(ctx context.Context) (denied bool, err error) {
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

// readWhenStarted runs read once the apiserver has started, and repeats it if the apiserver may have restarted
// meanwhile.
func (c *Client) readWhenStarted(ctx context.Context, read func(context.Context) error) error {
	deadline := time.Now().Add(startupTimeout)
	for {
		err := c.readIfStarted(ctx, read)
		if !errors.Is(err, ErrStarting) || time.Now().After(deadline) {
			return err
		}
		parallel.Sleep(ctx, startupInterval)
	}
}

// readIfStarted runs read once. It returns ErrStarting if the apiserver was starting before or during the read.
func (c *Client) readIfStarted(ctx context.Context, read func(context.Context) error) error {
	denied, err := c.checkStarted(ctx)
	if err != nil {
		return err
	}
	var interrupted atomic.Bool
	group, watched := parallel.WithContext(context.WithValue(ctx, interruptionKey{}, &interrupted))
	group.Go(func() error { return read(watched) })
	group.Go(func() error {
		_, err := c.checkStarted(watched)
		return err
	})
	readErr := group.Wait()
	// If /readyz was denied at first and can be read now, the apiserver was still loading its RBAC rules.
	if denied {
		stillDenied, err := c.checkStarted(ctx)
		if !stillDenied {
			return cmp.Or(err, ErrStarting)
		}
	}
	if readErr == nil && interrupted.Load() {
		return ErrStarting
	}
	return readErr
}

type interruptionKey struct{}

// noteInterruption tells readIfStarted that a connection broke, so the retry may reach an apiserver that has just
// restarted.
func noteInterruption(ctx context.Context) {
	if interrupted, ok := ctx.Value(interruptionKey{}).(*atomic.Bool); ok {
		interrupted.Store(true)
	}
}
