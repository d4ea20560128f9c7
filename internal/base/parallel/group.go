package parallel

import (
	"context"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
)

// debugVerbosity is the klog verbosity that corresponds to slog's debug level.
const debugVerbosity = 4

// Catch turns a panic into an error, and logs the stack at debug level. An uncaught panic in any goroutine would end
// the process, and so stop an operator from reconciling its other releases.
func Catch(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			klog.Background().V(debugVerbosity).Info("recovered from a panic", "stack", string(debug.Stack()))
			err = fmt.Errorf("%v\nThis is a bug in topoform. Run it again with --debug, or the operator with --log-level debug, and report what it prints", cause)
		}
	}()
	return work()
}

// Group is an errgroup whose goroutines run under [Catch].
type Group struct{ group *errgroup.Group }

// NewGroup runs up to limit goroutines at a time, or any number if that is negative.
func NewGroup(limit int) Group {
	group := &errgroup.Group{}
	group.SetLimit(limit)
	return Group{group}
}

// WithContext returns a Group with no limit, and a context that its first error cancels.
func WithContext(ctx context.Context) (Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	return Group{group}, ctx
}

// SetLimit bounds how many goroutines run at a time.
func (g Group) SetLimit(limit int) { g.group.SetLimit(limit) }

// Go runs work in a new goroutine.
func (g Group) Go(work func() error) {
	g.group.Go(func() error { return Catch(work) })
}

// Wait returns the first error, once all work has ended.
func (g Group) Wait() error { return g.group.Wait() }
