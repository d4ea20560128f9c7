package operator

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// listerWatcher is a client for one resource, whose lists are of type L.
type listerWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// object is a pointer to an API type.
type object[T any] interface {
	*T
	metav1.Object
}

// watchHandler receives changed objects by name, with nil for a deleted object. complete is set for the result of a
// list: any object that is missing from it does not exist.
type watchHandler[T any, P object[T]] func(objects map[string]P, complete bool)

type metadata = metav1.PartialObjectMetadata

// listAndWatch passes objects and their changes to handle until ctx ends. Unlike an informer it caches nothing, so
// memory does not grow with the number of objects.
func listAndWatch[L runtime.Object, T any, P object[T]](ctx context.Context, name string, client listerWatcher[L], selectors metav1.ListOptions, handle watchHandler[T, P]) {
	withSelectors := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = selectors.LabelSelector, selectors.FieldSelector
		return options
	}
	cache.NewReflectorWithOptions(listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, withSelectors(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, withSelectors(options))
		},
	}}, new(T), handle, cache.ReflectorOptions{
		Name: name,
		// With the default back-off, drift would go unnoticed for up to a minute after an outage.
		Backoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 6, Cap: 5 * time.Second},
	}).RunWithContext(ctx)
}

// listThenWatch stops the reflector from trying a streaming list first, which most apiservers before 1.34 reject.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func selectByName(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
}

// notifyOnChange returns a handler for a caller that reads the object itself after each change.
func notifyOnChange(changed signal) watchHandler[metadata, *metadata] {
	return func(map[string]*metadata, bool) { changed.notify() }
}

// These methods implement cache.ReflectorStore. The type assertions are safe, because a reflector drops other types.

func (handle watchHandler[T, P]) Add(item any) error { return handle.Update(item) }
func (handle watchHandler[T, P]) Resync() error      { return nil }

func (handle watchHandler[T, P]) Update(item any) error {
	handle(map[string]P{item.(P).GetName(): item.(P)}, false)
	return nil
}

func (handle watchHandler[T, P]) Delete(item any) error {
	handle(map[string]P{item.(P).GetName(): nil}, false)
	return nil
}

func (handle watchHandler[T, P]) Replace(items []any, _ string) error {
	objects := make(map[string]P, len(items))
	for _, item := range items {
		objects[item.(P).GetName()] = item.(P)
	}
	handle(objects, true)
	return nil
}

// watchSet runs one goroutine for each of a changing set of keys.
type watchSet[K comparable] map[K]context.CancelFunc

// sync stops the goroutines whose keys are no longer desired, and starts the missing ones.
func (w watchSet[K]) sync(ctx context.Context, desired map[K]bool, run func(context.Context, K)) {
	for key, stop := range w {
		if !desired[key] {
			stop()
			delete(w, key)
		}
	}
	for key, want := range desired {
		if want && w[key] == nil {
			ctx, stop := context.WithCancel(ctx)
			w[key] = stop
			go run(ctx, key)
		}
	}
}
