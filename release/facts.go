package release

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// detectOrRecallFacts returns what the release reads of the cluster. Where the probe cannot run, support is what the record says.
// A preview that may not probe and has no record assumes it, and either way is approximate.
func (r *run) detectOrRecallFacts(ctx context.Context, prepared *Prepared, preview bool) (facts *topology.Facts, approximate bool, err error) {
	need := prepared.Needs()
	facts, probeErr := r.detectFacts(ctx, prepared.Spec, need)
	if probeErr == nil || need != topology.NeedSupport || ctx.Err() != nil {
		return facts, false, probeErr
	}
	known, denied := r.saved.Facts, apierr.Classify(probeErr) == apierr.Unauthorized
	switch {
	case denied && !preview, !denied && known == nil:
		return nil, false, probeErr
	case known == nil:
		if known, err = topology.Load(string(topology.SingleReplica), r.api.Version); err != nil {
			return nil, false, err
		}
	}
	if facts, err = r.detectFacts(ctx, prepared.Spec, topology.NeedShape); err != nil {
		return nil, false, err
	}
	if !denied {
		r.warn("the apiserver cannot be probed, so it is taken to support what it did last time: " + rootCause(probeErr).Error())
	}
	return facts.WithSupports(known.Supports), denied, nil
}

func rootCause(err error) error {
	if status, found := errors.AsType[*apierrors.StatusError](err); found {
		return status
	}
	return err
}

func (r *run) detectFacts(ctx context.Context, spec Spec, need topology.Need) (*topology.Facts, error) {
	if !spec.Pinned() {
		facts, err := topology.Detect(ctx, r.Cluster, r.api, topology.Options{Namespace: spec.Namespace, Need: need})
		if err != nil || r.saved.Facts == nil || !r.saved.hasRevision() {
			return facts, err
		}
		facts, reasons := facts.Stabilize(r.saved.Facts)
		for _, reason := range reasons {
			r.warn(reason)
		}
		return facts, nil
	}

	// A pinned topology gives the shape. What the apiserver supports is still its own to say.
	facts, err := topology.Load(spec.Topology, r.api.Version)
	if err != nil || need != topology.NeedSupport {
		return facts, err
	}
	supports, err := topology.Probe(ctx, r.Cluster, spec.Namespace)
	return facts.WithSupports(supports), err
}

// apiVersions lists what the cluster serves, and more.
func (r *run) apiVersions(api *cluster.API, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(api.VersionsSince(r.saved.APIVersions), more))))
}

// withAPIVersions returns env with these as what is served, also in facts that list it.
func withAPIVersions(env render.Environment, versions []string) render.Environment {
	env.APIVersions = versions
	if env.Facts != nil && len(env.Facts.APIVersions) > 0 {
		facts := *env.Facts
		facts.APIVersions = versions
		env.Facts = &facts
	}
	return env
}

// storableFacts returns facts as the record keeps them.
func storableFacts(facts *topology.Facts) *topology.Facts {
	if facts == nil {
		return nil
	}
	facts = facts.Redacted()
	facts.APIVersions = nil
	return facts
}
