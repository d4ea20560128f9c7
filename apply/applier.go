// Package apply puts objects on a cluster with server-side apply, as plan, then execute.
//
// [Applier.Desire] turns rendered objects into what is to be sent. [Applier.Plan] compares that with the
// cluster and with the [Inventory] of the last apply, and writes nothing. [Applier.Execute] carries out
// that very plan. The package stores nothing: its caller keeps the inventory from one apply to the next.
package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/mask"
	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
)

// concurrency bounds the requests in flight. It hides latency, and stays within what the apiserver's
// default fairness settings queue for one user.
const concurrency = 48

// Applier applies one release, once. No error or Event of its holds a Secret's value.
type Applier struct {
	Cluster *cluster.Client
	API     *cluster.API

	// Name and Namespace are the release's.
	Name, Namespace string
	// Resizers are chosen by a StatefulSet's [MembershipAnnotation].
	Resizers map[string]Resizer
	// Previous is the last apply's inventory. It tells which kinds have no namespace while their API is down.
	Previous Inventory
	// Report, if set, receives progress. It is called from many goroutines.
	Report func(Event)

	// definitions holds the objects of crds/, which are large, and the same in every render of one run.
	definitions parallel.Once[*manifest.Object, item]

	mu        sync.Mutex
	seen      []*manifest.Object
	sensitive []string
	masker    *mask.Masker
}

func (a *Applier) manager() string {
	return FieldManager(a.Namespace, a.Name)
}

func (a *Applier) objects(resource cluster.Resource, namespace string) dynamic.ResourceInterface {
	return a.Cluster.Dynamic.Resource(resource.GroupVersionResource).Namespace(namespace)
}

func (a *Applier) metadata(resource cluster.Resource, namespace string) metadata.ResourceInterface {
	return a.Cluster.Metadata.Resource(resource.GroupVersionResource).Namespace(namespace)
}

// Hide masks from now on the values of the Secrets among objects, and the other values.
func (a *Applier) Hide(objects []*manifest.Object, values ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.seen, a.sensitive, a.masker = append(a.seen, objects...), append(a.sensitive, values...), nil
}

func (a *Applier) noteSecret(object *manifest.Object) {
	if mask.IsSecret(object) {
		a.Hide([]*manifest.Object{object})
	}
}

// Masker hides the values of the Secrets seen so far, rendered or live.
func (a *Applier) Masker() *mask.Masker {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.masker == nil {
		a.masker = mask.New(a.seen, a.sensitive...)
	}
	return a.masker
}

func (a *Applier) masked(err error) error {
	if err == nil {
		return nil
	}
	return a.Masker().Error(err)
}

// report passes on an Event in our own words. Text from elsewhere goes through relay.
func (a *Applier) report(event Event) {
	if a.Report != nil {
		a.Report(event)
	}
}

func (a *Applier) relay(event Event) {
	event.Message = a.Masker().Text(event.Message)
	a.report(event)
}

func warning(id manifest.ID, format string, args ...any) Event {
	return Event{Object: id, Message: fmt.Sprintf(format, args...), Warning: true}
}

// each runs do on every item concurrently. One failure stops no other, so all are reported at once.
func each[T any](ctx context.Context, items []T, do func(T) error) error {
	failures := make([]error, len(items))
	group := parallel.NewGroup(concurrency)
	for i, item := range items {
		if ctx.Err() != nil {
			failures[i] = context.Cause(ctx)
			break
		}
		group.Go(func() error {
			failures[i] = parallel.Catch(func() error { return do(item) })
			return nil
		})
	}
	_ = group.Wait()
	return errors.Join(failures...)
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
