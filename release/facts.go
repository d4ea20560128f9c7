package release

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/topology"
)

// facts returns what the release reads of the cluster. For a preview with no
// right to probe, support is taken from the record, and the result is marked as approximate.
func (r *run) facts(ctx context.Context, prepared *Prepared, preview bool) (facts *topology.Facts, approximate bool, err error) {
	need := prepared.Needs()
	facts, err = r.detect(ctx, prepared.Spec, need)
	if !preview || need != topology.NeedSupport || !apierrors.IsForbidden(err) {
		return facts, false, err
	}

	if facts, err = r.detect(ctx, prepared.Spec, topology.NeedShape); err != nil {
		return nil, false, err
	}
	known := r.saved.Facts
	if known == nil {
		if known, err = topology.Load(string(topology.SingleReplica), r.api.Version); err != nil {
			return nil, false, err
		}
	}
	return facts.WithSupports(known.Supports), true, nil
}

func (r *run) detect(ctx context.Context, spec Spec, need topology.Need) (*topology.Facts, error) {
	if !spec.Pinned() {
		facts, err := topology.Detect(ctx, r.Cluster, r.api, topology.Options{Namespace: spec.Namespace, Need: need})
		if err != nil || r.saved.Facts == nil || r.saved.current() == nil {
			return facts, err
		}
		facts, reasons := facts.Hold(r.saved.Facts)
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

// apiVersions lists what the cluster serves. Of an API that is down, it lists what was served when last
// seen, so that no chart changes shape over an outage.
func (r *run) apiVersions(more ...string) []string {
	versions := append(r.api.Versions(), more...)
	for _, version := range r.saved.APIVersions {
		if group, _, _ := strings.Cut(version, "/"); r.api.Unavailable(group) {
			versions = append(versions, version)
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

// storable returns facts as the record keeps them.
func storable(facts *topology.Facts) *topology.Facts {
	if facts == nil {
		return nil
	}
	facts = facts.Redacted()
	facts.APIVersions = nil
	return facts
}
