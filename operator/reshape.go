package operator

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// reshape moves the shape toward what is seen. A move counts only once it is stored, or the next process
// would hold it back again.
func (l *leader) reshape(ctx context.Context) (due time.Time, modeChanged bool, err error) {
	if l.seen.err != nil || l.inForce.file == nil && !l.state.Shape.known() {
		return time.Time{}, false, nil
	}
	was, next := l.state.Shape, *l.state
	if !was.known() {
		if err := l.inheritShape(ctx, &next.Shape); err != nil {
			return time.Time{}, false, err
		}
	}
	due = next.Shape.see(l.seen.facts, *l.options.Holds, time.Now())
	if next.Shape == was {
		return due, false, nil
	}
	if err := l.store.write(ctx, &next); err != nil {
		return time.Time{}, false, err
	}
	l.state.Shape = next.Shape

	facts := l.seen.facts
	if !was.known() {
		l.options.Log.Info("found the topology", "topology", next.Shape.modes(), "source", facts.Source)
	} else if was.modes() != next.Shape.modes() {
		l.announce.normal(ctx, "TopologyChanged", fmt.Sprintf("the topology has changed from %s to %s", was.modes(), next.Shape.modes()),
			"old", was.modes(), "new", next.Shape.modes())
		// A process that has rendered nothing yet is as good as a new one.
		return due, len(l.workers) > 0, nil
	}
	if !due.IsZero() {
		l.options.Log.Info("holding the topology until a change of nodes has lasted", "topology", next.Shape.modes(),
			"controlPlaneNodes", facts.ControlPlane.Nodes, "workerNodes", facts.Workers.Nodes, "until", due)
	}
	return due, false, nil
}

// shaped returns the cluster as releases are rendered for it.
func (l *leader) shaped() observation {
	seen := l.seen
	if seen.hasShape() && l.state.Shape.known() {
		seen.facts = l.state.Shape.on(seen.facts)
	}
	return seen
}

func (l *leader) inheritShape(ctx context.Context, into *shape) error {
	unpinned, namespaces := map[key]bool{}, map[string]bool{}
	for _, spec := range l.inForce.file.Releases {
		if !spec.Pinned() {
			unpinned[keyOf(spec)], namespaces[spec.Namespace] = true, true
		}
	}
	for namespace := range namespaces {
		// A namespace that is closed to the operator must not hold up the others. Its worker reports it.
		records, err := l.runner(nil).List(ctx, namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		for _, record := range records {
			if unpinned[key(namespace+"/"+record.Name)] {
				into.inherit(record.Facts)
			}
		}
	}
	return nil
}
