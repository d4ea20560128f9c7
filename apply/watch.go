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

// pollInterval paces the reads of a user who may not watch, and those after a failure.
const pollInterval = 500 * time.Millisecond

// watcher follows named objects of one scope. client-go's Reflector cannot serve a user who may only get.
type watcher struct {
	applier *Applier
	scope

	names []string
	// see is given each state of an object, nil for none, and reports whether the watcher is done.
	see func(name string, live *manifest.Object) bool
}

// UnreadError ends a wait that has lost sight of what it waited for. That may well have succeeded, so the error is no
// ground for undoing anything.
type UnreadError struct{ Err error }

func (e *UnreadError) Error() string { return e.Err.Error() }
func (e *UnreadError) Unwrap() error { return e.Err }

// saysNothing tells a failure to read from a conversion webhook that is down, which is a fault of the release.
func saysNothing(readErr error) bool {
	return readErr != nil && apierr.Classify(readErr) != apierr.WebhookDown
}

// await follows one object until done reports true, from the resourceVersion since if there is one.
func (a *Applier) await(ctx context.Context, op operation, what, since string, done func(*manifest.Object) bool) error {
	var last atomic.Pointer[manifest.Object]
	see := func(_ string, live *manifest.Object) bool {
		last.Store(live)
		return done(live)
	}
	stopTelling := a.tellOfWait(ctx, op, what, last.Load)
	defer stopTelling()
	if since != "" {
		// A write that had to be repeated may give a version at which all is over already.
		if live, err := a.get(ctx, op.resource, op.ID); err == nil && see(op.Name, live) {
			return nil
		}
	}
	finished, unread := watcher{a, scope{op.resource, op.Namespace}, []string{op.Name}, see}.run(ctx, since)
	switch {
	case finished:
		return nil
	case unread == nil:
		return fmt.Errorf("%s: %w", what, context.Cause(ctx))
	case saysNothing(unread):
		unread = &UnreadError{unread}
	}
	if ctx.Err() == nil {
		return fmt.Errorf("%s: %w", what, unread)
	}
	return fmt.Errorf("%s: %w; it could not be read: %w", what, context.Cause(ctx), unread)
}

// tellOfWait reports a wait that takes a while, and for a hook what is wrong with its pods, until it is stopped.
func (a *Applier) tellOfWait(ctx context.Context, op operation, what string, live func() *manifest.Object) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	teller := parallel.NewGroup(-1)
	teller.Go(func() error {
		var told string
		for parallel.Sleep(ctx, pollInterval); ctx.Err() == nil; parallel.Sleep(ctx, podInterval) {
			message := what
			if hook := live(); op.Action == RunHook && hook != nil {
				message = withPodTrouble(what, troubleOf(a.podsOf(ctx, hook)))
			}
			if message != told && ctx.Err() == nil {
				a.reportMasked(Event{Object: op.ID, Message: message, Waiting: true, Trouble: message != what})
			}
			told = message
		}
		return nil
	})
	return func() {
		cancel()
		_ = teller.Wait()
	}
}

// run reads, then watches, and reads again when a watch breaks or expires. It goes on until it is done or the context
// ends, and returns the error of the last request if that failed. It gives up at once only for a user who has never been
// let in: an apiserver that has just restarted denies everybody for a moment.
func (w watcher) run(ctx context.Context, since string) (done bool, unread error) {
	note := func(err error) {
		if cutShort := errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)); err == nil || !cutShort {
			unread = err
		}
	}
	for admitted := since != ""; ctx.Err() == nil; parallel.Sleep(ctx, pollInterval) {
		var err error
		if since == "" {
			done, since, err = w.read(ctx)
			note(err)
			if !admitted && apierr.Classify(err) == apierr.Unauthorized {
				return false, err
			}
			admitted = admitted || err == nil
		}
		if !done && since != "" {
			done, since, err = w.watch(ctx, since)
			if ctx.Err() != nil { // Otherwise a read follows, and a user need not be allowed to watch.
				note(err)
			}
		}
		if done {
			return true, nil
		}
	}
	return false, unread
}

func (w watcher) options() metav1.ListOptions {
	if len(w.names) == 1 {
		return metav1.ListOptions{FieldSelector: byName(w.names[0])}
	}
	return metav1.ListOptions{LabelSelector: w.applier.owner().selector(w.kind())}
}

// read sees every object once, but for those that need a conversion webhook which is down. The version is the one to
// watch from, or empty where an object had to be read by itself.
func (w watcher) read(ctx context.Context) (done bool, version string, unread error) {
	listed := map[string]*manifest.Object{}
	// A list also fails for a user who may only get, and over a stranger's object that cannot be converted.
	list, listErr := w.applier.objects(w.resource, w.namespace).List(ctx, w.options())
	if listErr != nil && ctx.Err() != nil {
		return false, "", listErr
	} else if listErr == nil {
		version = list.GetResourceVersion()
		for _, item := range list.Items {
			listed[item.GetName()] = manifest.New(item.Object)
		}
	}
	for _, name := range w.names {
		live := listed[name]
		if listErr != nil || live == nil && len(w.names) > 1 { // It may only have lost the label.
			var err error
			live, err = w.applier.get(ctx, w.resource, manifest.ID{Namespace: w.namespace, Name: name})
			if !apierrors.IsNotFound(err) {
				version = ""
			}
			if err = cluster.IgnoreNotFound(err); saysNothing(err) {
				return false, "", err
			} else if err != nil {
				unread = err
				continue
			}
		}
		done = w.see(name, live)
	}
	return done, version, unread
}

// watch returns the version to go on from, or none if the objects must be read again.
func (w watcher) watch(ctx context.Context, since string) (done bool, version string, err error) {
	options := w.options()
	options.ResourceVersion = since
	events, err := w.applier.objects(w.resource, w.namespace).Watch(ctx, options)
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
		if w.see(object.GetName(), manifest.New(object.Object)) || event.Type == watch.Deleted && w.see(object.GetName(), nil) {
			return true, version, nil
		}
	}
	// client-go gives an empty watch for a broken connection, and only a read says why.
	return false, version, nil
}
