package operator

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/etcd"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
)

// exitGrace is how long writes in flight may take at an exit. A pod gets 30 s in all by default.
const exitGrace = 20 * time.Second

const (
	slotCount   = 8
	maxSlotTime = 5 * time.Second
)

// shared is what the leader has in common with its workers, backup jobs and source. It is safe for concurrent use.
type shared struct {
	options *Options
	client  *cluster.Client
	events  eventRecorder
	monitor *monitor
	watches *sharedWatches
	// slots is a semaphore for the workers that are loading or applying.
	slots chan struct{}
	// reported fires when a worker has a new report. garbageLeft fires after work that allocates a lot, such as a
	// render.
	reported, garbageLeft signal
}

func (s *shared) runner(progress func(string, apply.Event)) *release.Runner {
	return &release.Runner{Cluster: s.client, Resizers: etcd.Resizers(s.client), Report: progress, Operator: s.options.Namespace + "/" + s.options.Name}
}

// acquireSlot limits how many workers load or apply at once, because a hundred renders in parallel fragment the heap
// permanently. A slot is released after maxSlotTime at the latest, so that a slow release cannot stall the others.
func (s *shared) acquireSlot(ctx context.Context) (end func()) {
	select {
	case <-ctx.Done():
		return func() {}
	case s.slots <- struct{}{}:
	}
	end = sync.OnceFunc(func() { <-s.slots })
	time.AfterFunc(maxSlotTime, end)
	return end
}

// leader decides which topology to render for, gives the workers their tasks, and writes all status. Its fields belong
// to the goroutine that calls run.
type leader struct {
	*shared

	facts                 *factsWatcher
	store                 *stateStore
	state                 *state
	clusterOperatorWriter *clusterOperatorWriter
	// adoptedClusterOperator names the ClusterOperator whose existing status has been read.
	adoptedClusterOperator string

	feed *sourceFeed
	// inputs is the source's latest update, and active is the last update that had a release file.
	inputs, active inputs
	// requests receives reconcile requests from the Lease. lastRequest is the last one that was passed to the source.
	requests     mailbox[string]
	lastRequest  string
	view         clusterView
	workers      map[releaseKey]*workerHandle
	backupJobs   map[releaseKey]*backupJob
	running      sync.WaitGroup
	failingSince failingSince
	// orphans has the releases that have left the file, with the time to check again whether they still exist.
	orphans map[releaseKey]time.Time
	// These errors are remembered so that a lasting failure is reported only once.
	lastInputsError, lastStatusError error
}

func newLeader(options *Options, client *cluster.Client, facts *factsWatcher, monitor *monitor, requests mailbox[string]) *leader {
	return &leader{
		shared: &shared{
			options: options, client: client, monitor: monitor, watches: newSharedWatches(client.Metadata), slots: make(chan struct{}, slotCount),
			reported: newSignal(), garbageLeft: newSignal(),
			events: eventRecorder{client, options.Namespace, options.Name, options.Log},
		},
		facts: facts, store: newStateStore(client, options.Namespace, options.Name), clusterOperatorWriter: newClusterOperatorWriter(client),
		requests: requests, workers: map[releaseKey]*workerHandle{}, backupJobs: map[releaseKey]*backupJob{},
		failingSince: failingSince{}, orphans: map[releaseKey]time.Time{},
	}
}

// run leads until ctx ends, the Lease is lost, or a pool's mode changes. When it returns, no write is in flight.
func (l *leader) run(ctx, leaseCtx context.Context) error {
	// These two contexts are passed down to the workers. When stop ends, they start no new work. When abort ends, their
	// writes in flight are cancelled too.
	abort, abortWrites := context.WithCancel(leaseCtx)
	stop, stopWork := context.WithCancel(abort)
	defer func() {
		stopWork()
		defer time.AfterFunc(exitGrace, abortWrites).Stop()
		l.running.Wait()
		abortWrites()
	}()
	context.AfterFunc(ctx, stopWork)

	l.feed = &sourceFeed{shared: l.shared, updates: newMailbox[inputs](), requests: newMailbox[string]()}
	if err := l.start(stop); err != nil || stop.Err() != nil {
		return err
	}
	go l.freeMemoryWhenIdle(stop)

	for {
		due, modeChanged := l.step(stop, abort)
		if modeChanged {
			return nil
		}
		select {
		case <-stop.Done():
			return nil
		case l.view = <-l.facts.updates:
		case l.inputs = <-l.feed.updates:
		case request := <-l.requests:
			if request != l.lastRequest {
				l.lastRequest = request
				l.feed.requests.put(request)
			}
		case <-l.reported:
		case <-l.clusterOperatorWriter.changed:
			l.clusterOperatorWriter.written = nil
		case <-timerAt(due):
		}
	}
}

// start reads the last leader's state, starts the source, and waits for the first cluster view and inputs.
func (l *leader) start(ctx context.Context) error {
	stored, err := l.store.read(ctx)
	for isTransient(err) && ctx.Err() == nil {
		parallel.Sleep(ctx, time.Second)
		stored, err = l.store.read(ctx)
	}
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	l.state = stored
	l.view = l.facts.updates.take(ctx)
	if ctx.Err() != nil {
		return nil
	}
	l.lastRequest = l.state.LastRequest
	l.feed.lastBundle = cmp.Or(l.state.NextBundle, l.state.Bundle)
	l.feed.view.Store(new(l.viewForRendering()))
	l.running.Go(func() { l.options.Source.watch(ctx, l.feed) })
	l.inputs = l.feed.updates.take(ctx)
	if l.inputs.pending && l.state.InputsError != "" {
		l.inputs.err, l.inputs.reason = errors.New(l.state.InputsError), reasonUnavailable
	} else if l.inputs.reason == reasonFileBroken && l.inputs.file == nil && len(l.state.Releases) == 0 {
		return l.inputs.err
	}
	return nil
}

// step is one pass of the leader's loop. It returns when to run again if no event arrives.
func (l *leader) step(stop, abort context.Context) (due time.Time, modeChanged bool) {
	ctx, cancel := context.WithTimeout(stop, requestTimeout)
	defer cancel()
	l.activateInputs()
	l.reportInputsError(ctx)

	holdEnds, modeChanged, err := l.updateTopology(ctx)
	if modeChanged {
		return time.Time{}, true
	}
	l.feed.view.Store(new(l.viewForRendering()))
	// Do not render for a detected topology until the holds have been applied to it and the result is stored.
	holdsPending := l.active.file != nil && l.view.hasTopology() && !l.state.Topology.isKnown()
	if !holdsPending {
		l.assignTasks(stop, abort)
		l.scheduleBackups(stop)
	}
	err = errors.Join(err, l.adoptClusterOperator(ctx))
	orphanCheck := l.reportOrphans(ctx)
	graceEnds := l.updateStatus(ctx, time.Now())
	due = earliest(holdEnds, orphanCheck, graceEnds)

	err = errors.Join(err, l.store.write(ctx, l.state))
	err = errors.Join(err, l.clusterOperatorWriter.write(ctx, stop, l.view.api, l.desiredClusterOperator()))
	previous := l.lastStatusError
	l.lastStatusError = err
	if isNewError(err, previous) && stop.Err() == nil {
		l.options.Log.Warn("cannot write the operator's status", "error", err)
	}
	if err != nil {
		due = earliest(due, time.Now().Add(time.Second))
	}
	return due, false
}

// activateInputs makes the source's latest release file the active one, if it has sent one.
func (l *leader) activateInputs() {
	file := l.inputs.file
	if file == nil {
		return
	}
	l.active = l.inputs
	l.state.ClusterOperator = file.Operator.ClusterOperator
	l.state.Backups = map[releaseKey]release.Backup{}
	for _, spec := range file.Releases {
		if spec.Backup != nil {
			l.state.Backups[keyOf(spec)] = *spec.Backup
		}
	}
}

// reportInputsError records one Event for each new reason why the source has no usable inputs.
func (l *leader) reportInputsError(ctx context.Context) {
	if l.inputs.pending {
		return
	}
	previous := l.lastInputsError
	l.lastInputsError = l.inputs.err
	if l.inputs.err != nil && l.inputs.reason == reasonUnavailable {
		l.lastInputsError = errors.New(reasonUnavailable) // A registry's error messages vary during one outage.
	}
	if !isNewError(l.lastInputsError, previous) {
		return
	}
	fallback := "keeping the last good inputs"
	if l.active.file == nil {
		fallback = "keeping the stored revisions"
	}
	l.events.warning(ctx, l.inputs.reason, fallback+": "+l.inputs.err.Error())
}

// freeMemoryWhenIdle returns the memory of renders to the system once they have stopped. The Go runtime would keep it
// for minutes.
func (l *leader) freeMemoryWhenIdle(ctx context.Context) {
	var quiet <-chan time.Time
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-l.garbageLeft:
			quiet = time.After(2 * time.Second)
		case <-quiet:
			debug.FreeOSMemory()
		}
	}
}
