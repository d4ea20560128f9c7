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
	// discoveryInterval is how often discovery is polled for new CRDs and apiserver upgrades. Watching CRDs would need
	// permission to read all of them, and would not show an upgrade.
	discoveryInterval = 5 * time.Second
	// detectionDebounce batches the events of a cluster that gains many nodes at once.
	detectionDebounce = 250 * time.Millisecond
	// maxEpochAge limits how long the result of a probe is reused. Nothing else reveals a rolling restart of the
	// apiservers with different feature gates.
	maxEpochAge = time.Hour
)

// clusterView is what the operator last learned about the cluster. After a failed read it keeps the previous data.
type clusterView struct {
	api *cluster.API
	// facts lack Supports, which each worker probes in its release's namespace. Their Source is empty until the
	// topology has been detected once.
	facts *topology.Facts
	// epoch changes whenever the apiserver may support different fields than before, so workers must probe again.
	epoch time.Time
	// err is the failure of the last read, if it failed.
	err error
}

func (v clusterView) hasTopology() bool { return v.facts.Source != "" }

// isTopologyForbidden reports whether the operator lacks permission to list nodes. That is fine as long as no release
// reads the topology.
func (v clusterView) isTopologyForbidden() bool {
	return !v.hasTopology() && apierrors.IsForbidden(v.err)
}

// rendersSameAs reports whether a release is certain to render the same objects for both views.
func (v clusterView) rendersSameAs(other clusterView, needsTopology bool) bool {
	if v.facts == nil || other.facts == nil || !v.epoch.Equal(other.epoch) {
		return false
	}
	return slices.Equal(v.facts.APIVersions, other.facts.APIVersions) && (!needsTopology || reflect.DeepEqual(v.facts, other.facts))
}

// factsWatcher keeps a clusterView up to date and sends it to updates. It also runs on a standby.
type factsWatcher struct {
	client  *cluster.Client
	log     *slog.Logger
	updates mailbox[clusterView]
	// topologyWanted is set while a release needs the topology, so that detection is retried even if it was forbidden.
	topologyWanted atomic.Bool

	view clusterView
	// unreachable is set while the apiserver does not answer. It may come back with different feature gates.
	unreachable bool
	changed     signal
	watches     watchSet[schema.GroupVersionResource]
}

func newFactsWatcher(client *cluster.Client, log *slog.Logger) *factsWatcher {
	return &factsWatcher{
		client: client, log: log, updates: newMailbox[clusterView](),
		changed: newSignal(), watches: watchSet[schema.GroupVersionResource]{},
	}
}

// waitForFirstView retries while the apiserver is unreachable, but fails if the apiserver rejects the request.
func (w *factsWatcher) waitForFirstView(ctx context.Context) error {
	w.refresh(ctx, true)
	for isTransient(w.view.err) && ctx.Err() == nil {
		parallel.Sleep(ctx, time.Second)
		w.refresh(ctx, true)
	}
	if w.view.facts == nil && ctx.Err() == nil {
		return w.view.err
	}
	return nil
}

func (w *factsWatcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		w.watches.sync(ctx, w.topologyResources(), w.watch)
		w.updates.put(w.view)
		parallel.Sleep(ctx, detectionDebounce)
		select {
		case <-ctx.Done():
		case <-w.changed:
			w.refresh(ctx, true)
		case <-time.After(discoveryInterval):
			retryDetection := w.view.err != nil && (!w.view.isTopologyForbidden() || w.topologyWanted.Load())
			w.refresh(ctx, retryDetection)
		}
	}
}

// refresh runs discovery. It also detects the topology if detect is set or if the served APIs have changed.
func (w *factsWatcher) refresh(ctx context.Context, detect bool) {
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	previous := w.view
	defer func() {
		if isNewError(w.view.err, previous.err) && ctx.Err() == nil {
			w.log.Warn("cannot read the cluster's facts", "error", w.view.err)
		}
	}()

	api, err := w.client.Discover(request)
	if err != nil {
		w.view.err = err
		w.unreachable = true
		return
	}
	mayHaveRestarted := previous.api == nil || api.Version != previous.api.Version || w.unreachable
	if mayHaveRestarted || time.Since(previous.epoch) > maxEpochAge {
		w.view.epoch = time.Now()
		detect = true
	}
	if !reflect.DeepEqual(api, previous.api) {
		w.view.api = api // Otherwise keep the old pointer, so that the leader's comparison for each worker is cheap.
	}
	w.unreachable = false
	var lastServed []string
	if previous.facts != nil {
		lastServed = previous.facts.APIVersions
	}
	served := api.VersionsSince(lastServed)
	if !detect && slices.Equal(served, lastServed) {
		return
	}
	facts, err := topology.Detect(request, w.client, api, topology.Options{Need: topology.NeedShape, Release: os.Getenv("RELEASE_VERSION")})
	w.view.err = err
	if err != nil {
		if previous.facts != nil && previous.hasTopology() {
			return
		}
		// Releases that do not read the topology can still be applied.
		facts, _ = topology.Detect(request, w.client, api, topology.Options{Need: topology.NeedNothing})
	}
	facts.APIVersions = served
	w.view.facts = facts
}

func nodesResource() schema.GroupVersionResource {
	return corev1.SchemeGroupVersion.WithResource("nodes")
}

// topologyResources returns the resources to watch for a change of topology.
func (w *factsWatcher) topologyResources() map[schema.GroupVersionResource]bool {
	sources := map[schema.GroupVersionResource]bool{nodesResource(): w.view.hasTopology()}
	for _, kind := range topology.OpenShiftKinds() {
		resource, served := w.view.api.Resource(kind)
		// Without permission to read APIServer/cluster, detection leaves out the TLS profile, and a watch would only
		// fail.
		denied := kind.Kind == "APIServer" && w.view.facts.OpenShift.TLSProfile == nil
		sources[resource.GroupVersionResource] = served && w.view.hasTopology() && !denied
	}
	return sources
}

func (w *factsWatcher) watch(ctx context.Context, resource schema.GroupVersionResource) {
	if resource != nodesResource() {
		listAndWatch(ctx, resource.Resource, w.client.Metadata.Resource(resource), selectByName("cluster"), notifyOnChange(w.changed))
		return
	}
	// Nodes update their status all the time, so detect again only when a node's placement changes.
	placements := map[string]topology.Placement{}
	listAndWatch(ctx, resource.Resource, w.client.Typed.CoreV1().Nodes(), metav1.ListOptions{}, func(nodes map[string]*corev1.Node, complete bool) {
		if complete {
			clear(placements)
			w.changed.notify()
		}
		for name, node := range nodes {
			before := placements[name]
			delete(placements, name)
			if node != nil {
				placements[name] = topology.Place(node)
			}
			if placements[name] != before {
				w.changed.notify()
			}
		}
	})
}
