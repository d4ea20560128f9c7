package operator

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/topoform/topoform/cluster"
)

// DefaultName is the operator's name when [Options] has none.
const DefaultName = "topoform"

// requestTimeout bounds the operator's own requests, so that a dead connection cannot stall a loop.
const requestTimeout = 30 * time.Second

// Options configure [Run]. Cluster, Namespace and Source are required.
type Options struct {
	Cluster *cluster.Client
	// Namespace and Name identify the Lease that the operator's replicas share. Namespace is also the default for
	// releases.
	Namespace, Name string
	Source          Source
	// Environment picks one of the release file's environments.
	Environment string
	// Holds are [DefaultHolds] if nil.
	Holds *Holds
	// Listen is the address for health checks and metrics. If it is empty, they are not served.
	Listen string
	// Version is reported as the operator's, once the releases have rolled out.
	Version string
	// Log is [slog.Default] if nil.
	Log *slog.Logger
}

// Run keeps the source's releases applied. It returns nil when ctx ends, or when the mode of a node pool changes: the
// caller should then exit, and the next process renders for the new topology.
//
// It returns an error if the Lease is lost. Inputs that do not load are an error only if they are local and the
// operator has never run, because otherwise it still has releases to repair.
func Run(ctx context.Context, options Options) error {
	if options.Cluster == nil || options.Namespace == "" || options.Source == nil {
		return errors.New("an operator needs a Cluster, a Namespace and a Source")
	}
	options.Name, options.Log = cmp.Or(options.Name, DefaultName), cmp.Or(options.Log, slog.Default())
	options.Holds = cmp.Or(options.Holds, new(DefaultHolds()))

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

	facts := newFactsWatcher(options.Cluster, options.Log)
	if err := facts.waitForFirstView(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	timing := timingFor(facts.view.facts)
	background.Go(func() { facts.run(ctx) })

	election, err := newElection(ctx, &options, timing)
	if err != nil {
		return err
	}
	monitor.election.Store(election)
	return election.lead(ctx, func(leaseCtx context.Context, fenced *cluster.Client) error {
		return newLeader(&options, fenced, facts, monitor, election.requests).run(ctx, leaseCtx)
	})
}
