package operator

import (
	"context"
	"iter"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/topology"
)

// Holds say how long a change of topology that is inferred from nodes must last before it counts, because nodes come
// and go during a cluster upgrade. A mode that OpenShift declares counts at once.
type Holds struct {
	// Up is for a higher mode. Down is for a lower one, and for any change of a quorum.
	Up, Down time.Duration
}

// DefaultHolds are 30 seconds up, and 10 minutes down.
func DefaultHolds() Holds { return Holds{Up: 30 * time.Second, Down: 10 * time.Minute} }

// WatchTopology yields the cluster's facts at once, and again whenever they change, until ctx ends or the caller breaks
// out of the loop. The facts have no Supports: see [topology.Probe].
//
// At the start it waits for an unreachable apiserver. A later failure is yielded once, with nil facts, and the watch
// continues. If previous is not nil, the holds start from its modes and quorums.
func WatchTopology(ctx context.Context, client *cluster.Client, holds Holds, previous *topology.Facts) iter.Seq2[*topology.Facts, error] {
	return func(yield func(*topology.Facts, error) bool) {
		var background sync.WaitGroup
		defer background.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()

		watcher := newFactsWatcher(client, slog.New(slog.DiscardHandler))
		watcher.topologyWanted.Store(true)
		if err := watcher.waitForFirstView(ctx); err != nil {
			yield(nil, err)
			return
		}
		background.Go(func() { watcher.run(ctx) })

		var (
			held        heldTopology
			view        clusterView
			due         time.Time
			lastYielded *topology.Facts
			failing     bool
		)
		held.inherit(previous)
		for {
			select {
			case <-ctx.Done():
				return
			case view = <-watcher.updates:
			case <-timerAt(due):
			}
			if view.err != nil {
				isNewFailure := !failing && ctx.Err() == nil
				if isNewFailure && !yield(nil, view.err) {
					return
				}
				due = time.Time{}
				failing = true
				continue
			}
			failing = false
			due = held.observe(view.facts, holds, time.Now())
			if facts := held.applyTo(view.facts); !reflect.DeepEqual(facts, lastYielded) {
				lastYielded = facts
				if !yield(new(*facts), nil) {
					return
				}
			}
		}
	}
}
