package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/apierr"
	"github.com/topoform/topoform/internal/parallel"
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

// await follows one object until done reports true, from the resourceVersion since if there is one.
func (a *Applier) await(ctx context.Context, op operation, what, since string, done func(*manifest.Object) bool) error {
	notice := time.AfterFunc(pollInterval, func() { a.report(Event{Object: op.ID, Message: what, Waiting: true}) })
	defer notice.Stop()
	if since != "" {
		// A write that had to be repeated may give a version at which all is over already.
		if live, err := a.get(ctx, op.resource, op.ID); err == nil && done(live) {
			return nil
		}
	}
	w := watcher{a, scope{op.resource, op.Namespace}, []string{op.Name}, func(_ string, live *manifest.Object) bool { return done(live) }}
	finished, unread := w.run(ctx, since)
	switch {
	case finished:
		return nil
	case ctx.Err() == nil:
		return fmt.Errorf("%s: %w", what, unread)
	case unread != nil:
		return fmt.Errorf("%s: %w; it could not be read: %w", what, context.Cause(ctx), unread)
	default:
		return fmt.Errorf("%s: %w", what, context.Cause(ctx))
	}
}

// run reads, then watches, and reads again when a watch breaks or expires. It goes on until it is done or the context
// ends, and returns the error of the last read if that failed. It gives up at once only for a user who has never been
// let in: an apiserver that has just restarted denies everybody for a moment.
func (w watcher) run(ctx context.Context, since string) (done bool, unread error) {
	for admitted := since != ""; ctx.Err() == nil; parallel.Sleep(ctx, pollInterval) {
		if since == "" {
			var err error
			done, since, err = w.read(ctx)
			if !errors.Is(err, ctx.Err()) || err == nil {
				unread = err
			}
			if !admitted && apierr.Classify(err) == apierr.Unauthorized {
				return false, err
			}
			admitted = admitted || err == nil
		}
		if !done && since != "" {
			done, since = w.watch(ctx, since)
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

// read sees every object once. The version is the one to watch from, or empty where they had to be read one by one.
func (w watcher) read(ctx context.Context) (done bool, version string, err error) {
	listed := map[string]*manifest.Object{}
	list, err := w.applier.objects(w.resource, w.namespace).List(ctx, w.options())
	if err == nil {
		version = list.GetResourceVersion()
		for _, item := range list.Items {
			listed[item.GetName()] = manifest.New(item.Object)
		}
	} else if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return false, "", err
	}
	for _, name := range w.names {
		live := listed[name]
		if version == "" {
			live, err = w.applier.get(ctx, w.resource, manifest.ID{Namespace: w.namespace, Name: name})
			if cluster.IgnoreNotFound(err) != nil {
				return false, "", err
			}
		}
		done = w.see(name, live)
	}
	return done, version, nil
}

// watch returns the version to go on from, or none if the objects must be read again.
func (w watcher) watch(ctx context.Context, since string) (done bool, version string) {
	options := w.options()
	options.ResourceVersion = since
	events, err := w.applier.objects(w.resource, w.namespace).Watch(ctx, options)
	if err != nil {
		return false, ""
	}
	defer events.Stop()
	began := since
	for event := range events.ResultChan() {
		object, isObject := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !isObject {
			return false, ""
		}
		since = object.GetResourceVersion()
		if !slices.Contains(w.names, object.GetName()) {
			continue
		}
		if w.see(object.GetName(), manifest.New(object.Object)) || event.Type == watch.Deleted && w.see(object.GetName(), nil) {
			return true, since
		}
	}
	if since == began { // client-go gives an empty watch for a broken connection, and only a read says why.
		return false, ""
	}
	return false, since
}
