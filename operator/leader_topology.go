package operator

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// updateTopology applies the holds to the detected topology, and returns when the next hold ends. A change is stored
// before it is used, or else the next process would hold it back again.
func (l *leader) updateTopology(ctx context.Context) (due time.Time, modeChanged bool, err error) {
	if l.view.err != nil || l.active.file == nil && !l.state.Topology.isKnown() {
		return time.Time{}, false, nil
	}
	previous, next := l.state.Topology, *l.state
	if !previous.isKnown() {
		if err := l.inheritRecordedTopology(ctx, &next.Topology); err != nil {
			return time.Time{}, false, err
		}
	}
	due = next.Topology.observe(l.view.facts, *l.options.Holds, time.Now())
	if next.Topology == previous {
		return due, false, nil
	}
	if err := l.store.write(ctx, &next); err != nil {
		return time.Time{}, false, err
	}
	l.state.Topology = next.Topology

	facts := l.view.facts
	if !previous.isKnown() {
		l.options.Log.Info("found the topology", "topology", next.Topology.describeModes(), "source", facts.Source)
	} else if previous.describeModes() != next.Topology.describeModes() {
		l.events.normal(ctx, "TopologyChanged", fmt.Sprintf("the topology has changed from %s to %s", previous.describeModes(), next.Topology.describeModes()),
			"old", previous.describeModes(), "new", next.Topology.describeModes())
		// If no worker has started, nothing was rendered for the old mode, so there is no need to exit.
		return due, len(l.workers) > 0, nil
	}
	if !due.IsZero() {
		l.options.Log.Info("the node count has changed; holding the topology until the change has lasted", "topology", next.Topology.describeModes(),
			"controlPlaneNodes", facts.ControlPlane.Nodes, "workerNodes", facts.Workers.Nodes, "until", due)
	}
	return due, false, nil
}

// viewForRendering returns the cluster view with the held topology in place of the detected one.
func (l *leader) viewForRendering() clusterView {
	view := l.view
	if view.hasTopology() && l.state.Topology.isKnown() {
		view.facts = l.state.Topology.applyTo(view.facts)
	}
	return view
}

// inheritRecordedTopology raises into to the facts in the records of the releases that follow the cluster's topology.
func (l *leader) inheritRecordedTopology(ctx context.Context, into *heldTopology) error {
	unpinned, namespaces := map[releaseKey]bool{}, map[string]bool{}
	for _, spec := range l.active.file.Releases {
		if !spec.Pinned() {
			unpinned[keyOf(spec)], namespaces[spec.Namespace] = true, true
		}
	}
	for namespace := range namespaces {
		// A forbidden namespace must not block the others. The worker of its release reports the error.
		records, err := l.runner(nil).List(ctx, namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		for _, record := range records {
			if unpinned[releaseKey(namespace+"/"+record.Name)] {
				into.inherit(record.Facts)
			}
		}
	}
	return nil
}
