package cluster

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/topoform/topoform/internal/parallel"
)

// An apiserver that has just started answers /apis before it has learnt of CRDs and aggregated APIs, with no
// sign that any are missing. A chart would be rendered without them, and their objects pruned.

const (
	startupPatience = time.Minute
	startupInterval = 200 * time.Millisecond
)

// ErrStarting says that the apiserver has not finished starting, so that what it serves is not known.
var ErrStarting = errors.New("the apiserver is still starting, and does not yet list all that it serves")

// failingStartup matches the checks of /readyz that pass for good once an apiserver is up. Its others, such as
// those of etcd, say nothing of discovery.
var failingStartup = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\[-\](poststarthook/|autoregister-completion|informer-sync)`)
})

// checkStarted returns ErrStarting, or the error of a server that gives no answer. Any other answer passes,
// since some proxies do not let /readyz be read.
func (c *Client) checkStarted(ctx context.Context) error {
	var status int
	report, err := c.raw.Get().AbsPath("/readyz").Do(ctx).StatusCode(&status).Raw()
	switch {
	case status == 0:
		return err
	case status == http.StatusInternalServerError && failingStartup().Match(report):
		return ErrStarting
	}
	return nil
}

// onceStarted runs read when the apiserver is up, and again if that has restarted meanwhile.
func (c *Client) onceStarted(ctx context.Context, read func(context.Context) error) error {
	for deadline := time.Now().Add(startupPatience); ; parallel.Sleep(ctx, startupInterval) {
		err := c.checkStarted(ctx)
		if err == nil {
			group, ctx := parallel.WithContext(ctx)
			group.Go(func() error { return read(ctx) })
			group.Go(func() error { return c.checkStarted(ctx) })
			err = group.Wait()
		}
		if !errors.Is(err, ErrStarting) || time.Now().After(deadline) {
			return err
		}
	}
}
