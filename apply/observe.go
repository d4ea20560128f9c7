package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
)

// pollInterval paces the reads of a user who may not watch, and those after a failure.
const pollInterval = 500 * time.Millisecond

// observer follows named objects of one scope.
type observer struct {
	*Applier
	scope

	names []string
	// see is given each state of an object, nil for none, and reports whether the observer is done.
	see func(name string, live *manifest.Object) bool
}

// await follows one step's object until done reports true, from the resourceVersion since if there is one.
func (a *Applier) await(ctx context.Context, s *step, what, since string, done func(*manifest.Object) bool) error {
	notice := time.AfterFunc(pollInterval, func() { a.report(Event{Object: s.ID, Message: what, Waiting: true}) })
	defer notice.Stop()
	o := observer{a, scope{s.resource, s.Namespace}, []string{s.Name}, func(_ string, live *manifest.Object) bool { return done(live) }}
	if err := o.run(ctx, since); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

// run reads, then watches, and reads again when a watch breaks or expires. It rides out an apiserver that is away.
func (o observer) run(ctx context.Context, since string) error {
	for done := false; ctx.Err() == nil; parallel.Sleep(ctx, pollInterval) {
		var err error
		if since == "" {
			done, since, err = o.read(ctx)
		}
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return err
		}
		if !done && since != "" {
			done, since = o.watch(ctx, since)
		}
		if done {
			return nil
		}
	}
	return context.Cause(ctx)
}

func (o observer) options() metav1.ListOptions {
	if len(o.names) == 1 {
		return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", o.names[0]).String()}
	}
	return metav1.ListOptions{LabelSelector: o.selectorFor(o.scope)}
}

// read shows every object as it is now. It returns the version to watch from, if it could list.
func (o observer) read(ctx context.Context) (done bool, version string, err error) {
	listed := map[string]*manifest.Object{}
	list, err := o.objects(o.resource, o.namespace).List(ctx, o.options())
	if err == nil {
		version = list.GetResourceVersion()
		for _, item := range list.Items {
			listed[item.GetName()] = manifest.New(item.Object)
		}
	} else if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return false, "", err
	}
	for _, name := range o.names {
		live := listed[name]
		if version == "" {
			if live, err = o.get(ctx, o.resource, manifest.ID{Namespace: o.namespace, Name: name}); cluster.IgnoreNotFound(err) != nil {
				return false, "", err
			}
		}
		done = o.see(name, live)
	}
	return done, version, nil
}

// watch returns the version to go on from, or none if the objects must be read again.
func (o observer) watch(ctx context.Context, since string) (done bool, version string) {
	options := o.options()
	options.ResourceVersion = since
	watcher, err := o.objects(o.resource, o.namespace).Watch(ctx, options)
	if err != nil {
		return false, ""
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, isObject := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !isObject {
			return false, ""
		}
		since = object.GetResourceVersion()
		if !slices.Contains(o.names, object.GetName()) {
			continue
		}
		if o.see(object.GetName(), manifest.New(object.Object)) || event.Type == watch.Deleted && o.see(object.GetName(), nil) {
			return true, since
		}
	}
	return false, since
}
