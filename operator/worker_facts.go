package operator

import (
	"context"
	"errors"
	"time"

	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// needsTopology reports whether a release is rendered for the cluster's detected topology.
func needsTopology(prepared *release.Prepared) bool {
	return !prepared.Spec.Pinned() && prepared.Needs() > topology.NeedNothing
}

// probe caches which optional fields the apiserver supports, for one epoch of the cluster view.
type probe struct {
	supports topology.Supports
	epoch    time.Time
}

// factsFor returns the facts to render a release for, or nil if the release does not use the detected topology.
func (w *worker) factsFor(ctx context.Context, prepared *release.Prepared) (*topology.Facts, error) {
	view := w.task.cluster
	switch {
	case !needsTopology(prepared):
		return nil, nil
	case !view.hasTopology():
		return nil, view.err
	case prepared.Needs() < topology.NeedSupport:
		return view.facts, nil
	case !w.probe.epoch.Equal(view.epoch):
		supports, err := w.probeSupport(ctx, prepared.Spec)
		if err != nil {
			return w.factsWithRecordedSupport(ctx, prepared.Spec, err)
		}
		w.probe = probe{supports, view.epoch}
	}
	return view.facts.WithSupports(w.probe.supports), nil
}

func (w *worker) probeSupport(ctx context.Context, spec release.Spec) (topology.Supports, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return topology.Probe(ctx, w.client, spec.Namespace)
}

// factsWithRecordedSupport falls back on the supported fields in the release's record when a webhook blocks the probe.
// Applying the release may be what repairs that webhook. The next apply probes again.
func (w *worker) factsWithRecordedSupport(ctx context.Context, spec release.Spec, probeErr error) (*topology.Facts, error) {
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
