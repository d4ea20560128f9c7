package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/manifest"
)

// pollInterval is the time between reads for a user who may not watch, and between retries after a failure.
const pollInterval = 500 * time.Millisecond

// watcher follows named objects of one scope. It is used instead of client-go's Reflector, which needs the permissions to
// list and watch.
type watcher struct {
	applier *Applier
	scope

	names []string
	// observe receives each state of an object, or nil if it does not exist. It returns true to stop the watcher.
	observe func(name string, live *manifest.Object) bool
}

// UnreadError is returned when a wait ends because its objects could not be read. They may well be healthy, so this
// error must not trigger a rollback.
type UnreadError struct{ Err error }

func (e *UnreadError) Error() string { return e.Err.Error() }
func (e *UnreadError) Unwrap() error { return e.Err }

// isInconclusive reports whether a read error says nothing about the release's health. A conversion webhook that is
// down is conclusive, because it counts as a fault of the release.
func isInconclusive(readErr error) bool {
	return readErr != nil && apierr.Classify(readErr) != apierr.WebhookDown
}

// awaitObject watches one object until done returns true. The watch starts at the resourceVersion since, if that is set.
// what describes the wait in progress messages and errors.
func (a *Applier) awaitObject(ctx context.Context, op operation, what, since string, done func(*manifest.Object) bool) error {
	var last atomic.Pointer[manifest.Object]
	observe := func(_ string, live *manifest.Object) bool {
		last.Store(live)
		return done(live)
	}
	stopReporter := a.startWaitReporter(ctx, op, what, last.Load)
	defer stopReporter()
	if since != "" {
		// If the write was retried, the object may already have finished at that version, and no event would follow.
		if live, err := a.getObject(ctx, op.resource, op.ID); err == nil {
			finished := observe(op.Name, live)
			if finished {
				return nil
			}
		}
	}
	w := watcher{applier: a, scope: scope{op.resource, op.Namespace}, names: []string{op.Name}, observe: observe}
	finished, readErr := w.run(ctx, since)
	switch {
	case finished:
		return nil
	case readErr == nil:
		return fmt.Errorf("%s: %w", what, context.Cause(ctx))
	case isInconclusive(readErr):
		readErr = &UnreadError{readErr}
	}
	if ctx.Err() == nil {
		return fmt.Errorf("%s: %w", what, readErr)
	}
	return fmt.Errorf("%s: %w; it could not be read: %w", what, context.Cause(ctx), readErr)
}

// startWaitReporter reports a wait that takes more than a moment, until stop is called. For a hook, it also reports what is
// wrong with the hook's pods.
func (a *Applier) startWaitReporter(ctx context.Context, op operation, what string, live func() *manifest.Object) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	reporter := parallel.NewGroup(-1)
	reporter.Go(func() error {
		var reported string
		parallel.Sleep(ctx, pollInterval)
		for ctx.Err() == nil {
			message := what
			if hook := live(); op.Action == RunHook && hook != nil {
				message = withPodTrouble(what, firstPodTrouble(a.listPods(ctx, hook)))
			}
			if message != reported && ctx.Err() == nil {
				a.reportMasked(Event{Object: op.ID, Message: message, Waiting: true, Trouble: message != what})
			}
			reported = message
			parallel.Sleep(ctx, podCheckInterval)
		}
		return nil
	})
	return func() {
		cancel()
		_ = reporter.Wait()
	}
}

// run reads the objects, watches them, and reads them again whenever the watch breaks or expires. It continues until
// observe returns true or the context ends. readErr is the error of the last request, if that failed.
//
// An authorization error ends the run only if no request has succeeded yet, because an apiserver that has just restarted
// denies every request for a moment.
func (w watcher) run(ctx context.Context, since string) (done bool, readErr error) {
	recordResult := func(err error) {
		causedByContext := err != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
		if !causedByContext {
			readErr = err
		}
	}
	authorized := since != ""
	for ctx.Err() == nil {
		var err error
		if since == "" {
			done, since, err = w.read(ctx)
			recordResult(err)
			if !authorized && apierr.Classify(err) == apierr.Unauthorized {
				return false, err
			}
			authorized = authorized || err == nil
		}
		if !done && since != "" {
			done, since, err = w.watch(ctx, since)
			// A failed watch matters only if it is the last request. Otherwise a read follows, which needs no permission to watch.
			if ctx.Err() != nil {
				recordResult(err)
			}
		}
		if done {
			return true, nil
		}
		parallel.Sleep(ctx, pollInterval)
	}
	return false, readErr
}

func (w watcher) options() metav1.ListOptions {
	if len(w.names) == 1 {
		return metav1.ListOptions{FieldSelector: byName(w.names[0])}
	}
	return metav1.ListOptions{LabelSelector: w.applier.owner().selector(w.kind())}
}

// read observes every object once, except those that need a conversion webhook that is down. It returns the resourceVersion
// to watch from. That is empty if an object had to be read individually, because a watch would miss that object too.
func (w watcher) read(ctx context.Context) (done bool, version string, readErr error) {
	listed := map[string]*manifest.Object{}
	// The list may fail while gets work: the user may not be allowed to list, or an unrelated object may fail conversion.
	list, listErr := w.applier.objectClient(w.resource, w.namespace).List(ctx, w.options())
	if listErr != nil && ctx.Err() != nil {
		return false, "", listErr
	}
	if listErr == nil {
		version = list.GetResourceVersion()
		for _, item := range list.Items {
			listed[item.GetName()] = manifest.New(item.Object)
		}
	}
	for _, name := range w.names {
		live := listed[name]
		mayHaveLostLabel := live == nil && len(w.names) > 1
		if listErr != nil || mayHaveLostLabel {
			var err error
			live, err = w.applier.getObject(ctx, w.resource, manifest.ID{Namespace: w.namespace, Name: name})
			if !apierrors.IsNotFound(err) {
				version = ""
			}
			err = cluster.IgnoreNotFound(err)
			if isInconclusive(err) {
				return false, "", err
			}
			if err != nil {
				readErr = err
				continue
			}
		}
		done = w.observe(name, live)
	}
	return done, version, readErr
}

// watch observes events until the watch ends. It returns the resourceVersion to resume from, or "" if the objects must
// be read again.
func (w watcher) watch(ctx context.Context, since string) (done bool, version string, err error) {
	options := w.options()
	options.ResourceVersion = since
	events, err := w.applier.objectClient(w.resource, w.namespace).Watch(ctx, options)
	if err != nil {
		return false, "", err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, isObject := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !isObject {
			return false, "", nil
		}
		version = object.GetResourceVersion()
		if !slices.Contains(w.names, object.GetName()) {
			continue
		}
		// A delete event carries the object's final state, which is observed before its absence.
		done = w.observe(object.GetName(), manifest.New(object.Object))
		if !done && event.Type == watch.Deleted {
			done = w.observe(object.GetName(), nil)
		}
		if done {
			return true, version, nil
		}
	}
	// client-go returns an empty watch for a broken connection. The version is then empty, so a read follows and finds
	// the error.
	return false, version, nil
}
