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
	"github.com/topoform/topoform/internal/parallel"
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

// sensor keeps an observation up to date, on a standby too.
type sensor struct {
	client *cluster.Client
	log    *slog.Logger
	news   mailbox[observation]
	// shapeWanted makes it ask again for a shape that it was denied.
	shapeWanted atomic.Bool

	seen observation
	// away is set while the apiserver does not answer. It may come back with other feature gates.
	away    bool
	stirred bell
	watches watches[schema.GroupVersionResource]
}

func newSensor(client *cluster.Client, log *slog.Logger) *sensor {
	return &sensor{
		client: client, log: log, news: newMailbox[observation](),
		stirred: newBell(), watches: watches[schema.GroupVersionResource]{},
	}
}

// first waits for an apiserver that is away, but not for one that turns us down.
func (s *sensor) first(ctx context.Context) error {
	for s.look(ctx, true); transient(s.seen.err) && ctx.Err() == nil; s.look(ctx, true) {
		parallel.Sleep(ctx, time.Second)
	}
	if s.seen.facts == nil && ctx.Err() == nil {
		return s.seen.err
	}
	return nil
}

func (s *sensor) run(ctx context.Context) {
	for ctx.Err() == nil {
		s.watches.keep(ctx, s.sources(), s.watch)
		s.news.put(s.seen)
		parallel.Sleep(ctx, detectionGap)
		select {
		case <-ctx.Done():
		case <-s.stirred:
			s.look(ctx, true)
		case <-time.After(discoveryInterval):
			s.look(ctx, s.seen.err != nil && (!s.seen.shapeDenied() || s.shapeWanted.Load()))
		}
	}
}

// look reads the API, and the shape too if asked to or if the API has changed.
func (s *sensor) look(ctx context.Context, detect bool) {
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	was := s.seen
	defer func() {
		if failed := s.seen.err; failed != nil && ctx.Err() == nil && (was.err == nil || was.err.Error() != failed.Error()) {
			s.log.Warn("cannot read the cluster's facts", "error", failed)
		}
	}()

	api, err := s.client.Discover(request)
	if err != nil {
		s.seen.err, s.away = err, true
		return
	}
	if was.api == nil || api.Version != was.api.Version || s.away || time.Since(was.epoch) > epochLength {
		s.seen.epoch, detect = time.Now(), true
	}
	s.seen.api, s.away = api, false
	var lastServed []string
	if was.facts != nil {
		lastServed = was.facts.APIVersions
	}
	served := api.VersionsSince(lastServed)
	if !detect && slices.Equal(served, lastServed) {
		return
	}
	facts, err := topology.Detect(request, s.client, api, topology.Options{Need: topology.NeedShape, Release: os.Getenv("RELEASE_VERSION")})
	s.seen.err = err
	if err != nil {
		if was.facts != nil && was.hasShape() {
			return
		}
		facts, _ = topology.Detect(request, s.client, api, topology.Options{Need: topology.NeedNothing})
	}
	facts.APIVersions = served
	s.seen.facts = facts
}

func nodesResource() schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource("nodes")
}

// sources returns the resources that the shape is read from.
func (s *sensor) sources() map[schema.GroupVersionResource]bool {
	sources := map[schema.GroupVersionResource]bool{nodesResource(): s.seen.hasShape()}
	for _, kind := range topology.OpenShiftKinds() {
		resource, served := s.seen.api.Resource(kind)
		sources[resource.GroupVersionResource] = served && s.seen.hasShape()
	}
	return sources
}

func (s *sensor) watch(ctx context.Context, resource schema.GroupVersionResource) {
	if resource != nodesResource() {
		follow(ctx, resource.Resource, s.client.Metadata.Resource(resource), named("cluster"), ringing(s.stirred))
		return
	}
	// Nodes report their status all the time, and hardly ever move.
	placements := map[string]topology.Placement{}
	follow(ctx, resource.Resource, s.client.Typed.CoreV1().Nodes(), metav1.ListOptions{}, func(nodes map[string]*corev1.Node, complete bool) {
		if complete {
			clear(placements)
			s.stirred.ring()
		}
		for name, node := range nodes {
			before := placements[name]
			if delete(placements, name); node != nil {
				placements[name] = topology.Place(node)
			}
			if placements[name] != before {
				s.stirred.ring()
			}
		}
	})
}
