package operator

import (
	"context"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/topology"
)

const (
	// discoveryInterval paces the poll that finds new CRDs and a new apiserver. Watching for those would
	// take the right to read every CRD, and miss the upgrade.
	discoveryInterval = 5 * time.Second
	// detectionGap gathers the changes of a cluster that gains many nodes at once.
	detectionGap = 250 * time.Millisecond
	// epochLength bounds how long a probe is trusted. A rolling restart with other feature gates shows no other way.
	epochLength = time.Hour
)

// observation is what is known of the cluster. A failed read leaves the last good answer in place.
type observation struct {
	api *cluster.API
	// facts have no Supports, which each release probes where it has the right to. They have no
	// Source until the shape has been read once.
	facts *topology.Facts
	// epoch changes whenever the apiserver may support other fields than before.
	epoch time.Time
	// err is why this may be out of date.
	err error
}

func (o observation) hasShape() bool { return o.facts.Source != "" }

// shapeDenied is no fault in itself: releases that read no facts need no right to list nodes.
func (o observation) shapeDenied() bool { return !o.hasShape() && apierrors.IsForbidden(o.err) }

// rendersLike reports whether a release would be the same for both, given whether it reads the shape.
func (o observation) rendersLike(other observation, shape bool) bool {
	if o.facts == nil || other.facts == nil || !o.epoch.Equal(other.epoch) {
		return false
	}
	return slices.Equal(o.facts.APIVersions, other.facts.APIVersions) && (!shape || reflect.DeepEqual(o.facts, other.facts))
}

// factsWatcher keeps an observation up to date, on a standby too.
type factsWatcher struct {
	client *cluster.Client
	log    *slog.Logger
	news   mailbox[observation]
	// shapeWanted makes it ask again for a shape that it was denied.
	shapeWanted atomic.Bool

	seen observation
	// away is set while the apiserver does not answer. It may come back with other feature gates.
	away    bool
	changed signal
	watches watches[schema.GroupVersionResource]
}

func newFactsWatcher(client *cluster.Client, log *slog.Logger) *factsWatcher {
	return &factsWatcher{
		client: client, log: log, news: newMailbox[observation](),
		changed: newSignal(), watches: watches[schema.GroupVersionResource]{},
	}
}

// first waits for an apiserver that is away, but not for one that turns us down.
func (w *factsWatcher) first(ctx context.Context) error {
	for w.look(ctx, true); transient(w.seen.err) && ctx.Err() == nil; w.look(ctx, true) {
		parallel.Sleep(ctx, time.Second)
	}
	if w.seen.facts == nil && ctx.Err() == nil {
		return w.seen.err
	}
	return nil
}

func (w *factsWatcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		w.watches.keep(ctx, w.sources(), w.watch)
		w.news.put(w.seen)
		parallel.Sleep(ctx, detectionGap)
		select {
		case <-ctx.Done():
		case <-w.changed:
			w.look(ctx, true)
		case <-time.After(discoveryInterval):
			w.look(ctx, w.seen.err != nil && (!w.seen.shapeDenied() || w.shapeWanted.Load()))
		}
	}
}

// look reads the API, and the shape too if asked to or if the API has changed.
func (w *factsWatcher) look(ctx context.Context, detect bool) {
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	was := w.seen
	defer func() {
		if failed := w.seen.err; failed != nil && ctx.Err() == nil && (was.err == nil || was.err.Error() != failed.Error()) {
			w.log.Warn("cannot read the cluster's facts", "error", failed)
		}
	}()

	api, err := w.client.Discover(request)
	if err != nil {
		w.seen.err, w.away = err, true
		return
	}
	if was.api == nil || api.Version != was.api.Version || w.away || time.Since(was.epoch) > epochLength {
		w.seen.epoch, detect = time.Now(), true
	}
	w.seen.api, w.away = api, false
	var lastServed []string
	if was.facts != nil {
		lastServed = was.facts.APIVersions
	}
	served := api.VersionsSince(lastServed)
	if !detect && slices.Equal(served, lastServed) {
		return
	}
	facts, err := topology.Detect(request, w.client, api, topology.Options{Need: topology.NeedShape, Release: os.Getenv("RELEASE_VERSION")})
	w.seen.err = err
	if err != nil {
		if was.facts != nil && was.hasShape() {
			return
		}
		facts, _ = topology.Detect(request, w.client, api, topology.Options{Need: topology.NeedNothing})
	}
	facts.APIVersions = served
	w.seen.facts = facts
}

func nodesResource() schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource("nodes")
}

// sources returns the resources that the shape is read from.
func (w *factsWatcher) sources() map[schema.GroupVersionResource]bool {
	sources := map[schema.GroupVersionResource]bool{nodesResource(): w.seen.hasShape()}
	for _, kind := range topology.OpenShiftKinds() {
		resource, served := w.seen.api.Resource(kind)
		// An operator whose rights were derived for fewer facts goes without the TLS profile.
		denied := kind.Kind == "APIServer" && w.seen.facts.OpenShift.TLSProfile == nil
		sources[resource.GroupVersionResource] = served && w.seen.hasShape() && !denied
	}
	return sources
}

func (w *factsWatcher) watch(ctx context.Context, resource schema.GroupVersionResource) {
	if resource != nodesResource() {
		follow(ctx, resource.Resource, w.client.Metadata.Resource(resource), named("cluster"), notifying(w.changed))
		return
	}
	// Nodes report their status all the time, and hardly ever move.
	placements := map[string]topology.Placement{}
	follow(ctx, resource.Resource, w.client.Typed.CoreV1().Nodes(), metav1.ListOptions{}, func(nodes map[string]*corev1.Node, complete bool) {
		if complete {
			clear(placements)
			w.changed.notify()
		}
		for name, node := range nodes {
			before := placements[name]
			if delete(placements, name); node != nil {
				placements[name] = topology.Place(node)
			}
			if placements[name] != before {
				w.changed.notify()
			}
		}
	})
}
