package release

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/parallel"
)

// Runner applies releases to one cluster, and keeps their records there. It holds no state of its own, and
// is safe for concurrent use.
type Runner struct {
	Cluster *cluster.Client
	// Report, if set, receives progress. It is called from many goroutines.
	Report func(release string, event apply.Event)
	// Operator is namespace/name of the Lease under which an operator calls. While that Lease is held,
	// others may write to its releases only once they are suspended.
	Operator string

	// Tests set these.
	now        func() time.Time
	lockExpiry time.Duration
}

// Result is what an apply, a rollback or a delete did.
type Result struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Revision  int    `json:"revision,omitempty"`
	// Upgraded is set where a revision was rolled out, and not merely kept or repaired.
	Upgraded bool           `json:"upgraded"`
	Changes  []apply.Change `json:"changes"`
	// Notes is the chart's NOTES.txt, after a change. Secret values in it are masked.
	Notes string `json:"notes,omitempty"`

	Inventory apply.Inventory `json:"-"`
	// RetryAt is when applying the same inputs would next do something, or zero.
	RetryAt time.Time `json:"-"`
}

// run is one pass over one release.
type run struct {
	*Runner
	store   store
	saved   saved
	api     *cluster.API
	applier *apply.Applier
	started time.Time
}

// open reads the cluster's API and the release's record together. A writer waits for any other.
func (r *Runner) open(ctx context.Context, namespace, name string, writer bool) (*run, error) {
	opened := &run{Runner: r, store: r.store(namespace, name), started: time.Now()}
	if r.now != nil {
		opened.started = r.now()
	}
	group, groupCtx := parallel.WithContext(ctx)
	group.Go(func() (err error) {
		opened.api, err = r.Cluster.Discover(groupCtx)
		return err
	})
	group.Go(func() (err error) {
		if writer {
			opened.saved, err = r.readUnlocked(groupCtx, opened.store)
		} else {
			opened.saved, err = opened.store.read(groupCtx)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	opened.applier = &apply.Applier{
		Cluster: r.Cluster, API: opened.api, Name: name, Namespace: namespace, Previous: opened.saved.Inventory,
		Resizers: resizers(r.Cluster), Report: func(event apply.Event) { r.report(name, event) },
	}
	opened.applier.Hide(nil, opened.saved.Generated.Secrets()...)
	return opened, nil
}

// write runs one attempt at changing a release, and another whenever some other run got in first.
func (r *Runner) write(ctx context.Context, namespace, name string, timeout time.Duration,
	attempt func(context.Context, *run) (*Result, error),
) (*Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
	defer cancel()
	for {
		opened, err := r.open(ctx, namespace, name, true)
		if err != nil {
			return nil, err
		}
		if result, err := attempt(ctx, opened); !errors.Is(err, errOvertaken) {
			return result, err
		}
	}
}

// timeoutError is a [context.DeadlineExceeded] that says how long was allowed.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("timed out after %s (see --timeout)", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

func (r *Runner) report(release string, event apply.Event) {
	if r.Report != nil {
		r.Report(release, event)
	}
}

func (r *run) warn(message string) {
	r.report(r.store.name, apply.Event{Message: r.applier.Masker().Text(message), Warning: true})
}

func (r *run) result(from *record) *Result {
	result := &Result{
		Name: r.store.name, Namespace: r.store.namespace, Changes: []apply.Change{},
		Inventory: from.Inventory, RetryAt: from.Inventory.RetryAt(),
	}
	if renew := from.Inputs.RenewAt; !renew.IsZero() && (result.RetryAt.IsZero() || renew.Before(result.RetryAt)) {
		result.RetryAt = renew
	}
	if from.current() != nil {
		result.Revision = from.current().Number
	}
	return result
}
