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

// sharedWatches runs one watch of metadata for all the releases that have objects of one kind in one namespace. A watch
// takes more memory than ten objects do.
type sharedWatches struct {
	client metadataclient.Interface

	mutex   sync.Mutex
	running map[topic]*sharedWatch
}

// topic is the objects of a resource in a namespace that have a label. Each subscriber wants those with one value of it.
type topic struct {
	resource         schema.GroupVersionResource
	namespace, label string
}

type sharedWatch struct {
	stop        context.CancelFunc
	subscribers map[*subscriber]bool
	// values has each object's value of the label, which tells whose it was when it goes. It is nil until the first list.
	values map[string]string
}

type subscriber struct {
	value string
	see   sightings[metadata, *metadata]
	// ahead is not nil while the subscriber's own first list is under way, and has what the watch has seen meanwhile.
	ahead map[string]*metadata
}

func newSharedWatches(client metadataclient.Interface) *sharedWatches {
	return &sharedWatches{client: client, running: map[topic]*sharedWatch{}}
}

// subscribe is [follow] for the topic's objects with one value of the label, but returns at once. see must not block.
func (s *sharedWatches) subscribe(ctx context.Context, t topic, value string, see sightings[metadata, *metadata]) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	client, joining := s.client.Resource(t.resource).Namespace(t.namespace), &subscriber{value: value, see: see}
	watch := s.running[t]
	if watch == nil {
		watching, stop := context.WithCancel(context.WithoutCancel(ctx))
		watch = &sharedWatch{stop: stop, subscribers: map[*subscriber]bool{}}
		s.running[t] = watch
		go follow(watching, t.resource.Resource, client, metav1.ListOptions{LabelSelector: t.label}, func(seen map[string]*metadata, complete bool) {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			watch.dispatch(t.label, seen, complete)
		})
	} else if watch.values != nil {
		joining.ahead = map[string]*metadata{}
		go s.catchUp(ctx, client, t.label, joining)
	}
	watch.subscribers[joining] = true

	context.AfterFunc(ctx, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(watch.subscribers, joining)
		if len(watch.subscribers) == 0 {
			watch.stop()
			delete(s.running, t)
		}
	})
}

// catchUp lists for a subscriber that has missed the watch's list. What the watch has seen since wins: if that is
// older, the watch has yet to tell of the rest.
func (s *sharedWatches) catchUp(ctx context.Context, client metadataclient.ResourceInterface, label string, late *subscriber) {
	for ; ctx.Err() == nil; parallel.Sleep(ctx, time.Second) {
		request, cancel := context.WithTimeout(ctx, requestTimeout)
		list, err := client.List(request, metav1.ListOptions{LabelSelector: label + "=" + late.value})
		cancel()

		s.mutex.Lock()
		if err == nil && late.ahead != nil {
			seen := make(map[string]*metadata, len(list.Items))
			for i := range list.Items {
				seen[list.Items[i].Name] = &list.Items[i]
			}
			maps.Copy(seen, late.ahead)
			late.ahead = nil
			late.see(seen, true)
		}
		done := late.ahead == nil
		s.mutex.Unlock()
		if done {
			return
		}
	}
}

// dispatch tells each subscriber of its own objects. To the one that an object's label named before, it is gone.
func (w *sharedWatch) dispatch(label string, seen map[string]*metadata, complete bool) {
	if complete {
		w.values = map[string]string{}
	}
	byValue := map[string]map[string]*metadata{}
	tell := func(value, name string, live *metadata) {
		if byValue[value] == nil {
			byValue[value] = map[string]*metadata{}
		}
		byValue[value][name] = live
	}
	for name, live := range seen {
		if was, known := w.values[name]; known {
			tell(was, name, nil)
			delete(w.values, name)
		}
		if live != nil {
			w.values[name] = live.Labels[label]
			tell(live.Labels[label], name, live)
		}
	}
	for subscriber := range w.subscribers {
		own := map[string]*metadata{}
		maps.Copy(own, byValue[subscriber.value])
		switch {
		case complete:
			subscriber.ahead = nil
			subscriber.see(own, true)
		case subscriber.ahead != nil:
			maps.Copy(subscriber.ahead, own)
		case len(own) > 0:
			subscriber.see(own, false)
		}
	}
}
