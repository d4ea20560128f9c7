package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	turnsAtOnce = 8
	longestTurn = 5 * time.Second
)

// shared is what the leader and its workers have in common.
type shared struct {
	options  *Options
	client   *cluster.Client
	announce announcer
	monitor  *monitor
	watches  *sharedWatches
	// turns has a token for each worker that is loading or applying.
	turns chan struct{}
	// reported fires when a worker has a new report, and afterApply when one has left garbage behind.
	reported, afterApply signal
}

func (s *shared) runner(progress func(string, apply.Event)) *release.Runner {
	return &release.Runner{Cluster: s.client, Resizers: etcd.Resizers(s.client), Report: progress, Operator: s.options.Namespace + "/" + s.options.Name}
}

// takeTurn paces the workers, since a hundred renders at once would scatter the heap for good. A turn ends by itself
// after a while, so that no release can stall another.
func (s *shared) takeTurn(ctx context.Context) (end func()) {
	select {
	case <-ctx.Done():
		return func() {}
	case s.turns <- struct{}{}:
	}
	end = sync.OnceFunc(func() { <-s.turns })
	time.AfterFunc(longestTurn, end)
	return end
}

// leader is the one goroutine that decides on the shape, gives workers their tasks, and writes status.
type leader struct {
	*shared

	facts  *factsWatcher
	store  *stateStore
	state  *state
	writer *clusterOperatorWriter
	// takenOver names the ClusterOperator whose earlier status is known.
	takenOver string

	feed *feed
	// inputs are the source's latest, and inForce the last that had a file.
	inputs, inForce inputs
	// requests has the Lease's request for a reconcile, and request is the last that was passed on.
	requests   mailbox[string]
	request    string
	seen       observation
	workers    map[key]*assignment
	backupJobs map[key]*backupJob
	running    sync.WaitGroup
	problems   problems
	// orphans has the releases that have left the file, and when to look next whether they still exist.
	orphans map[key]time.Time
	// troubles has the errors that were last told, by what they are of.
	troubles map[string]string
}

func newLeader(options *Options, client *cluster.Client, facts *factsWatcher, monitor *monitor, requests mailbox[string]) *leader {
	return &leader{
		shared: &shared{
			options: options, client: client, monitor: monitor, watches: newSharedWatches(client.Metadata), turns: make(chan struct{}, turnsAtOnce),
			reported: newSignal(), afterApply: newSignal(),
			announce: announcer{client, options.Namespace, options.Name, options.Log},
		},
		facts: facts, store: newStateStore(client, options.Namespace, options.Name), writer: newClusterOperatorWriter(client),
		requests: requests, workers: map[key]*assignment{}, backupJobs: map[key]*backupJob{},
		problems: problems{}, orphans: map[key]time.Time{}, troubles: map[string]string{},
	}
}

// run leads until ctx or the tenure ends, or a mode changes. When it returns, nothing is writing.
func (l *leader) run(ctx, tenure context.Context) error {
	abort, abortWrites := context.WithCancel(tenure)
	stop, stopWork := context.WithCancel(abort)
	defer func() {
		stopWork()
		defer time.AfterFunc(exitGrace, abortWrites).Stop()
		l.running.Wait()
		abortWrites()
	}()
	context.AfterFunc(ctx, stopWork)

	l.feed = &feed{shared: l.shared, news: newMailbox[inputs](), requests: newMailbox[string]()}
	if err := l.start(stop); err != nil || stop.Err() != nil {
		return err
	}
	go l.returnMemory(stop)

	for {
		due, modeChanged := l.step(stop, abort)
		if modeChanged {
			return nil
		}
		select {
		case <-stop.Done():
			return nil
		case l.seen = <-l.facts.news:
		case l.inputs = <-l.feed.news:
		case request := <-l.requests:
			if request != l.request {
				l.request = request
				l.feed.requests.put(request)
			}
		case <-l.reported:
		case <-l.writer.changed:
			l.writer.written = nil
		case <-at(due):
		}
	}
}

// start reads what the last leader left, and waits for that if the apiserver is away.
func (l *leader) start(ctx context.Context) (err error) {
	for l.state, err = l.store.read(ctx); transient(err) && ctx.Err() == nil; l.state, err = l.store.read(ctx) {
		parallel.Sleep(ctx, time.Second)
	}
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	l.seen = l.facts.news.take(ctx)
	if ctx.Err() != nil {
		return nil
	}
	l.request, l.feed.lastBundle = l.state.Answered, cmp.Or(l.state.NextBundle, l.state.Bundle)
	l.feed.seen.Store(new(l.shaped()))
	l.running.Go(func() { l.options.Source.follow(ctx, l.feed) })
	l.inputs = l.feed.news.take(ctx)
	if l.inputs.pending && l.state.InputsError != "" {
		l.inputs.err, l.inputs.reason = errors.New(l.state.InputsError), reasonUnavailable
	} else if l.inputs.reason == reasonFileBroken && l.inputs.file == nil && len(l.state.Releases) == 0 {
		return l.inputs.err
	}
	return nil
}

// step acts on all that is known, and returns when time alone next calls for another.
func (l *leader) step(stop, abort context.Context) (due time.Time, modeChanged bool) {
	ctx, cancel := context.WithTimeout(stop, requestTimeout)
	defer cancel()
	l.takeInputs(ctx)

	holdEnds, modeChanged, err := l.reshape(ctx)
	if modeChanged {
		return time.Time{}, true
	}
	l.feed.seen.Store(new(l.shaped()))
	if l.inForce.file == nil || l.state.Shape.known() || !l.seen.hasShape() {
		l.assign(stop, abort)
		l.scheduleBackups(stop)
	}
	err = errors.Join(err, l.takeOver(ctx))
	due = earliest(holdEnds, l.reportOrphans(ctx), l.assess(ctx, time.Now()))

	err = errors.Join(err, l.store.write(ctx, l.state), l.writer.write(ctx, stop, l.seen.api, l.clusterOperator()))
	if l.isNew("status", err) && stop.Err() == nil {
		l.options.Log.Warn("cannot write the operator's status", "error", err)
	}
	if err != nil {
		due = earliest(due, time.Now().Add(time.Second))
	}
	return due, false
}

// takeInputs puts the source's latest file in force, or says why there is none.
func (l *leader) takeInputs(ctx context.Context) {
	if file := l.inputs.file; file != nil {
		l.inForce, l.state.ClusterOperator, l.state.Backups = l.inputs, file.Operator.ClusterOperator, map[key]release.Backup{}
		for _, spec := range file.Releases {
			if spec.Backup != nil {
				l.state.Backups[keyOf(spec)] = *spec.Backup
			}
		}
	}
	err, told := l.inputs.err, l.inputs.err
	if err != nil && l.inputs.reason == reasonUnavailable {
		told = errors.New(reasonUnavailable) // One outage has many messages.
	}
	if !l.inputs.pending && l.isNew("inputs", told) {
		fallback := "keeping the last good inputs"
		if l.inForce.file == nil {
			fallback = "keeping the stored revisions"
		}
		l.announce.warning(ctx, l.inputs.reason, fallback+": "+err.Error())
	}
}

// isNew reports whether err is an error, and another than the last of its subject.
func (l *leader) isNew(subject string, err error) bool {
	was := l.troubles[subject]
	l.troubles[subject] = fmt.Sprint(err)
	return err != nil && err.Error() != was
}

// returnMemory hands back what rendering took once all is quiet. The runtime would keep it for minutes.
func (l *leader) returnMemory(ctx context.Context) {
	var quiet <-chan time.Time
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-l.afterApply:
			quiet = time.After(2 * time.Second)
		case <-quiet:
			debug.FreeOSMemory()
		}
	}
}
