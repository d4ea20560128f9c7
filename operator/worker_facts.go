package operator

import (
	"context"
	"errors"
	"time"

	"github.com/topoform/topoform/internal/kube/apierr"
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
		supports, err := w.probeSupport(ctx, prepared.Spec)
		if err != nil {
			return w.recordedSupport(ctx, prepared.Spec, err)
		}
		w.probe = probe{supports, seen.epoch}
	}
	return seen.facts.WithSupports(w.probe.supports), nil
}

func (w *worker) probeSupport(ctx context.Context, spec release.Spec) (topology.Supports, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return topology.Probe(ctx, w.client, spec.Namespace)
}

// recordedSupport returns the facts with the support that the release was last rendered for, where a webhook stands in
// the probe's way. The release may be what mends that webhook. The next apply probes again.
func (w *worker) recordedSupport(ctx context.Context, spec release.Spec, probeErr error) (*topology.Facts, error) {
	if kind := apierr.Classify(probeErr); kind == apierr.Transient || kind == apierr.Unauthorized {
		return nil, probeErr
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	records, err := w.runner.List(ctx, spec.Namespace)
	for _, record := range records {
		if record.Name == spec.Name && record.Facts != nil {
			w.log.Warn("using the recorded support, since the probe cannot run", "error", probeErr)
			return w.task.cluster.facts.WithSupports(record.Facts.Supports), nil
		}
	}
	return nil, errors.Join(probeErr, err)
}
