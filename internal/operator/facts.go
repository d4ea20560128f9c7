package operator

import (
	"context"
	"time"

	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// needsShape reports whether a release is rendered from the cluster's own shape.
func needsShape(prepared *release.Prepared) bool {
	return !prepared.Spec.Pinned() && prepared.Needs() > topology.NeedNothing
}

// probe is what the apiserver supported in one epoch.
type probe struct {
	supports topology.Supports
	epoch    time.Time
}

// facts returns nil for a release that takes none from the operator.
func (w *worker) facts(ctx context.Context, prepared *release.Prepared) (*topology.Facts, error) {
	seen := w.task.cluster
	switch {
	case !needsShape(prepared):
		return nil, nil
	case !seen.hasShape():
		return nil, seen.err
	case prepared.Needs() < topology.NeedSupport:
		return seen.facts, nil
	case !w.probe.epoch.Equal(seen.epoch):
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		supports, err := topology.Probe(ctx, w.client, prepared.Spec.Namespace)
		if err != nil {
			return nil, err
		}
		w.probe = probe{supports, seen.epoch}
	}
	return seen.facts.WithSupports(w.probe.supports), nil
}
