// Package operator keeps the releases of a file applied: it is `topoform run`.
//
// A sensor follows the cluster's facts and a poller follows the files. Once elected, one leader hands
// their news to a worker for each release, gathers the workers' reports, and alone writes status.
package operator

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/release"
)

// How long a change that is inferred from nodes must last, unless [Options] say otherwise.
const (
	DefaultHoldUp   = 30 * time.Second
	DefaultHoldDown = 10 * time.Minute
)

// requestTimeout bounds the operator's own requests, so that a dead connection cannot stall a loop.
const requestTimeout = 30 * time.Second

// Options configure [Run].
type Options struct {
	Cluster *cluster.Client
	// Namespace and Name are those of the operator's Lease. Replicas of one operator share them.
	// Releases that name no namespace go there too.
	Namespace, Name string
	// File is the path of the release file.
	File string
	// Listen is the address for health checks and metrics. With none they are not served.
	Listen string
	// HoldUp is for a higher mode. HoldDown is for a lower one, and for any change of a quorum.
	HoldUp, HoldDown time.Duration
	// Version is reported as the operator's, once the releases have rolled out.
	Version string
	Log     *slog.Logger
}

func (o *Options) load() (*release.File, error) {
	file, err := release.LoadFile(o.File)
	if err != nil {
		return nil, err
	}
	if err := file.DefaultNamespace(o.Namespace); err != nil {
		return nil, fmt.Errorf("%s: %w", o.File, err)
	}
	return file, nil
}

// Run operates until ctx ends or a pool's mode changes, and then returns nil: the next process renders
// for the new topology. Losing the Lease is an error.
func Run(ctx context.Context, options Options) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	monitor := newMonitor()
	if options.Listen != "" {
		closeServer, err := monitor.serve(options.Listen, options.Log)
		if err != nil {
			return err
		}
		defer closeServer()
	}

	sensor := newSensor(options.Cluster, options.Log)
	if err := sensor.first(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	timing := timingFor(sensor.seen.facts)
	background.Go(func() { sensor.run(ctx) })

	election, err := newElection(ctx, &options, timing)
	if err != nil {
		return err
	}
	monitor.election.Store(election)
	return election.lead(ctx, func(tenure context.Context, fenced *cluster.Client) error {
		return newLeader(&options, fenced, sensor, monitor).run(ctx, tenure)
	})
}
