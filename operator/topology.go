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

// Holds say how long a change that is inferred from nodes must last to count. Nodes come and go during an upgrade.
// A mode that OpenShift declares counts at once.
type Holds struct {
	// Up is for a higher mode. Down is for a lower one, and for any change of a quorum.
	Up, Down time.Duration
}

// DefaultHolds are 30 seconds up, and 10 minutes down.
func DefaultHolds() Holds { return Holds{Up: 30 * time.Second, Down: 10 * time.Minute} }

// WatchTopology yields the cluster's facts at once, and again whenever they change, until ctx ends or the loop is left.
// The facts have no Supports: see [topology.Probe].
//
// It waits for an apiserver that is away at the start. After that, a failure to read is yielded once, with nil facts,
// and the watch goes on. If previous is not nil, its modes and quorums are held as if they had just been seen.
func WatchTopology(ctx context.Context, client *cluster.Client, holds Holds, previous *topology.Facts) iter.Seq2[*topology.Facts, error] {
	return func(yield func(*topology.Facts, error) bool) {
		var background sync.WaitGroup
		defer background.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()

		watcher := newFactsWatcher(client, slog.New(slog.DiscardHandler))
		watcher.shapeWanted.Store(true)
		if err := watcher.first(ctx); err != nil {
			yield(nil, err)
			return
		}
		background.Go(func() { watcher.run(ctx) })

		var (
			held    shape
			seen    observation
			due     time.Time
			told    *topology.Facts
			failing bool
		)
		held.inherit(previous)
		for {
			select {
			case <-ctx.Done():
				return
			case seen = <-watcher.news:
			case <-at(due):
			}
			if seen.err != nil {
				if !failing && ctx.Err() == nil && !yield(nil, seen.err) {
					return
				}
				due, failing = time.Time{}, true
				continue
			}
			due, failing = held.see(seen.facts, holds, time.Now()), false
			if facts := held.on(seen.facts); !reflect.DeepEqual(facts, told) {
				told = facts
				if !yield(new(*facts), nil) {
					return
				}
			}
		}
	}
}
