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

// foundFacts are the facts that a release is rendered for.
type foundFacts struct {
	// facts is nil for a release that reads none.
	facts *topology.Facts
	// approximate is set in a preview by a user who may not probe the apiserver.
	approximate bool
	// detected are the facts before [topology.Facts.Stabilize], and keptReasons say in what they differ.
	detected    *topology.Facts
	keptReasons []string
}

// findFacts detects or loads as many of the facts as the release reads.
func (p proposer) findFacts(ctx context.Context) (found foundFacts, err error) {
	spec, need := p.prepared.Spec, p.prepared.Needs()
	if need == topology.NeedNothing {
		return foundFacts{}, nil
	}
	facts := p.options.Facts
	if facts == nil {
		facts, err = p.detectFacts(ctx, spec, need)
	}
	if err != nil && need == topology.NeedSupport && ctx.Err() == nil {
		facts, found.approximate, err = p.detectWithoutProbe(ctx, err)
	}
	if err != nil {
		return foundFacts{}, err
	}
	found.facts, err = p.probeAskedFields(ctx, facts, p.prepared)
	if err != nil {
		return foundFacts{}, err
	}
	if p.options.Facts == nil && !spec.Pinned() && p.saved.hasRevision() {
		found.detected = found.facts
		found.facts, found.keptReasons = found.detected.Stabilize(p.saved.Facts)
	}
	return found, nil
}

// withKeptFactWarnings warns that a mode or a quorum was kept at its recorded value, but only if the detected one would
// give other objects. Most releases never read a quorum, for example.
func (p proposer) withKeptFactWarnings(ctx context.Context, proposed proposal, found foundFacts) proposal {
	if len(found.keptReasons) == 0 {
		return proposed
	}
	env := proposed.rendered.environmentForRerender()
	env.Facts = found.detected
	env.Lookup = p.lookups.read // An object that only this render looks up is not an input of the release.
	unkept, err := p.render(ctx, withAPIVersions(env, env.APIVersions), env.Release)
	if err == nil && unkept.desired.Digest() == proposed.rendered.desired.Digest() {
		return proposed
	}
	proposed.warnings = slices.Concat(found.keptReasons, proposed.warnings)
	proposed.next.Inputs.Digest = "" // A run that skipped the render would not repeat the warnings.
	return proposed
}

// detectWithoutProbe is the fallback for a probe that has failed with probeErr, for example because a webhook is down.
// It takes what the apiserver supports from the record. If the user lacks permission to probe, only a preview goes on,
// and with no record it assumes the defaults of the apiserver's version.
func (p proposer) detectWithoutProbe(ctx context.Context, probeErr error) (facts *topology.Facts, approximate bool, err error) {
	known, denied := p.saved.Facts, apierr.Classify(probeErr) == apierr.Unauthorized
	switch {
	case denied && !p.preview, !denied && known == nil:
		return nil, false, probeErr
	case known == nil:
		known, err = topology.Load(string(topology.SingleReplica), p.api.Version)
		if err != nil {
			return nil, false, err
		}
	}
	facts, err = p.detectFacts(ctx, p.prepared.Spec, topology.NeedShape)
	if err != nil {
		return nil, false, err
	}
	if !denied {
		p.warn("the apiserver cannot be probed, so it is taken to support what it did last time: " + rootCause(probeErr).Error())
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
	if spec.Pinned() {
		return r.loadPinnedFacts(ctx, spec, need)
	}
	return topology.Detect(ctx, r.Cluster, r.api, topology.Options{Namespace: spec.Namespace, Need: need})
}

// loadPinnedFacts takes the cluster's shape from the pinned topology. What the apiserver supports is still probed.
func (r *run) loadPinnedFacts(ctx context.Context, spec Spec, need topology.Need) (*topology.Facts, error) {
	facts, err := topology.Load(spec.Topology, r.api.Version)
	if err != nil || need != topology.NeedSupport {
		return facts, err
	}
	supports, err := topology.Probe(ctx, r.Cluster, spec.Namespace)
	return facts.WithSupports(supports), err
}

// probeAskedFields adds to the facts whether the apiserver supports the fields that templates name in supportsField. If
// a probe fails, the recorded answer is used, so that objects do not change because a webhook is down or a policy is new.
func (r *run) probeAskedFields(ctx context.Context, facts *topology.Facts, prepared *Prepared) (*topology.Facts, error) {
	names := prepared.AskedFields()
	if len(names) == 0 {
		return facts, nil
	}
	answers, err := topology.ProbeFields(ctx, r.Cluster, r.api, prepared.Spec.Namespace, names)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		r.warn("support is taken to be what it was last time, or else what this version has by default: " + err.Error())
		if known := r.saved.Facts; known != nil {
			facts = facts.WithFields(known.Supports.Fields)
		}
	}
	return facts.WithFields(answers), nil
}

// apiVersions returns a sorted list of the APIs that the cluster serves, and of the extra ones. For an API group that is
// unavailable, it lists what the record has.
func (r *run) apiVersions(api *cluster.API, extra ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(api.VersionsSince(r.saved.APIVersions), extra))))
}

// withAPIVersions returns env with another list of served APIs. If its facts have such a list, that is replaced too.
func withAPIVersions(env render.Environment, versions []string) render.Environment {
	env.APIVersions = versions
	if env.Facts != nil && len(env.Facts.APIVersions) > 0 {
		facts := *env.Facts
		facts.APIVersions = versions
		env.Facts = &facts
	}
	return env
}

// storableFacts returns the facts as the record keeps them: without credentials, and without the list of APIs.
func storableFacts(facts *topology.Facts) *topology.Facts {
	if facts == nil {
		return nil
	}
	facts = facts.Redacted()
	facts.APIVersions = nil
	return facts
}
