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

// source is a client for one resource, whose lists are of type L.
type source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// object is a pointer to an API type.
type object[T any] interface {
	*T
	metav1.Object
}

// sightings takes objects by name, with nil for one that is gone. If they are complete, so is any other.
type sightings[T any, P object[T]] func(seen map[string]P, complete bool)

type metadata = metav1.PartialObjectMetadata

// follow lists and watches until ctx ends. Unlike an informer it keeps nothing, so that memory does not
// grow with what is watched.
func follow[L runtime.Object, T any, P object[T]](ctx context.Context, what string, from source[L], only metav1.ListOptions, see sightings[T, P]) {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = only.LabelSelector, only.FieldSelector
		return options
	}
	cache.NewReflectorWithOptions(listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return from.List(ctx, narrow(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return from.Watch(ctx, narrow(options))
		},
	}}, new(T), see, cache.ReflectorOptions{
		Name: what,
		// By default drift would go unseen for up to a minute after an outage.
		Backoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 6, Cap: 5 * time.Second},
	}).RunWithContext(ctx)
}

// listThenWatch spares the attempt at a streaming list, which most apiservers before 1.34 refuse.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
}

// notifying is for those who read the object anew themselves.
func notifying(b signal) sightings[metadata, *metadata] {
	return func(map[string]*metadata, bool) { b.notify() }
}

// The methods of cache.ReflectorStore. A reflector passes on only objects of the type that it was given.

func (see sightings[T, P]) Add(item any) error { return see.Update(item) }
func (see sightings[T, P]) Resync() error      { return nil }

func (see sightings[T, P]) Update(item any) error {
	see(map[string]P{item.(P).GetName(): item.(P)}, false)
	return nil
}

func (see sightings[T, P]) Delete(item any) error {
	see(map[string]P{item.(P).GetName(): nil}, false)
	return nil
}

func (see sightings[T, P]) Replace(items []any, _ string) error {
	seen := make(map[string]P, len(items))
	for _, item := range items {
		seen[item.(P).GetName()] = item.(P)
	}
	see(seen, true)
	return nil
}

// watches runs one goroutine for each key that is wanted.
type watches[K comparable] map[K]context.CancelFunc

// keep stops the goroutines whose keys are no longer wanted, and starts the missing ones.
func (w watches[K]) keep(ctx context.Context, wanted map[K]bool, run func(context.Context, K)) {
	for key, stop := range w {
		if !wanted[key] {
			stop()
			delete(w, key)
		}
	}
	for key, want := range wanted {
		if want && w[key] == nil {
			ctx, stop := context.WithCancel(ctx)
			w[key] = stop
			go run(ctx, key)
		}
	}
}
