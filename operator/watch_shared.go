package operator

import (
	"context"
	"maps"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	metadataclient "k8s.io/client-go/metadata"

	"github.com/topoform/topoform/internal/base/parallel"
)

// sharedWatches runs one metadata watch for all the releases that have objects of one kind in one namespace, because
// each watch takes as much memory as ten objects.
type sharedWatches struct {
	client metadataclient.Interface

	mutex   sync.Mutex
	running map[topic]*sharedWatch
}

// topic selects the objects of one resource in one namespace that have a label. Each subscriber receives those with one
// value of the label.
type topic struct {
	resource         schema.GroupVersionResource
	namespace, label string
}

type sharedWatch struct {
	stop        context.CancelFunc
	subscribers map[*subscriber]bool
	// labelValues maps each object's name to its value of the label, to know whom to notify when the object is deleted
	// or relabelled. It is nil until the first list.
	labelValues map[string]string
}

type subscriber struct {
	value  string
	handle watchHandler[metadata, *metadata]
	// buffered collects the watch's events while a late subscriber's own list is in flight. Otherwise it is nil.
	buffered map[string]*metadata
}

func newSharedWatches(client metadataclient.Interface) *sharedWatches {
	return &sharedWatches{client: client, running: map[topic]*sharedWatch{}}
}

// subscribe passes the topic's objects whose label has this value to handle, until ctx ends. It returns at once. handle
// must not block.
func (s *sharedWatches) subscribe(ctx context.Context, t topic, value string, handle watchHandler[metadata, *metadata]) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	client, joiner := s.client.Resource(t.resource).Namespace(t.namespace), &subscriber{value: value, handle: handle}
	watch := s.running[t]
	if watch == nil {
		watching, stop := context.WithCancel(context.WithoutCancel(ctx))
		watch = &sharedWatch{stop: stop, subscribers: map[*subscriber]bool{}}
		s.running[t] = watch
		go listAndWatch(watching, t.resource.Resource, client, metav1.ListOptions{LabelSelector: t.label}, func(objects map[string]*metadata, complete bool) {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			watch.dispatch(t.label, objects, complete)
		})
	} else if watch.labelValues != nil {
		joiner.buffered = map[string]*metadata{}
		go s.catchUp(ctx, client, t.label, joiner)
	}
	watch.subscribers[joiner] = true

	context.AfterFunc(ctx, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(watch.subscribers, joiner)
		if len(watch.subscribers) == 0 {
			watch.stop()
			delete(s.running, t)
		}
	})
}

// catchUp lists the objects for a subscriber that joined after the watch's own list. Buffered events override the list:
// if one is older than the list, the watch will still deliver the newer event.
func (s *sharedWatches) catchUp(ctx context.Context, client metadataclient.ResourceInterface, label string, late *subscriber) {
	for ; ctx.Err() == nil; parallel.Sleep(ctx, time.Second) {
		request, cancel := context.WithTimeout(ctx, requestTimeout)
		list, err := client.List(request, metav1.ListOptions{LabelSelector: label + "=" + late.value})
		cancel()

		s.mutex.Lock()
		if err == nil && late.buffered != nil {
			objects := make(map[string]*metadata, len(list.Items))
			for i := range list.Items {
				objects[list.Items[i].Name] = &list.Items[i]
			}
			maps.Copy(objects, late.buffered)
			late.buffered = nil
			late.handle(objects, true)
		}
		done := late.buffered == nil
		s.mutex.Unlock()
		if done {
			return
		}
	}
}

// dispatch sends each subscriber its own objects. An object whose label has changed is reported to its previous
// subscriber as deleted.
func (w *sharedWatch) dispatch(label string, objects map[string]*metadata, complete bool) {
	if complete {
		w.labelValues = map[string]string{}
	}
	byValue := map[string]map[string]*metadata{}
	add := func(value, name string, live *metadata) {
		if byValue[value] == nil {
			byValue[value] = map[string]*metadata{}
		}
		byValue[value][name] = live
	}
	for name, live := range objects {
		if previous, known := w.labelValues[name]; known {
			add(previous, name, nil)
			delete(w.labelValues, name)
		}
		if live != nil {
			w.labelValues[name] = live.Labels[label]
			add(live.Labels[label], name, live)
		}
	}
	for subscriber := range w.subscribers {
		own := map[string]*metadata{}
		maps.Copy(own, byValue[subscriber.value])
		switch {
		case complete:
			subscriber.buffered = nil
			subscriber.handle(own, true)
		case subscriber.buffered != nil:
			maps.Copy(subscriber.buffered, own)
		case len(own) > 0:
			subscriber.handle(own, false)
		}
	}
}
