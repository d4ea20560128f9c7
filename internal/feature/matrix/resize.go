package matrix

import (
	"context"
	"fmt"
	"slices"

	"github.com/topoform/topoform/topology"
)

// RenderResized renders the release for a case's cluster after it has gained or lost nodes, once for the size of each
// profile. failed names the profiles for which the release does not render.
func (r *Release) RenderResized(ctx context.Context, c Case) (renders []Rendered, failed []string, err error) {
	cases, err := c.withEachProfile()
	if err != nil {
		return nil, nil, err
	}
	keyed := withKeys(ctx, r.Prepared, cases)
	r.cache.pin(keyed)
	defer r.cache.unpin(keyed)
	renders, failures := r.cache.renderAll(ctx, r.Prepared, keyed)
	for _, failure := range failures {
		failed = append(failed, failure.name)
	}
	return renders, failed, context.Cause(ctx)
}

// withEachProfile returns the case's cluster as it would be with the nodes of each profile, named after the profile.
// The cluster keeps its version, its APIs and the names of its zones, and an external control plane stays external.
func (c Case) withEachProfile() ([]Case, error) {
	var cases []Case
	for _, name := range topology.Profiles() {
		if name == string(topology.External) { // This profile has the same workers as SingleReplica.
			continue
		}
		profile, err := topology.Load(name, "")
		if err != nil {
			return nil, err
		}
		facts := *c.Facts
		facts.Workers = resizePool(facts.Workers, profile.Workers)
		if facts.ControlPlane.Mode != topology.External {
			facts.ControlPlane = resizePool(facts.ControlPlane, profile.ControlPlane)
		}
		changed := c
		changed.Name = name
		changed.Facts = facts.WithSupports(facts.Supports) // This derives the traffic distribution again.
		cases = append(cases, changed)
	}
	return cases, nil
}

// resizePool gives a pool the size of a profile's pool. It keeps as many of the pool's own zones as the nodes can be
// in, and invents names only for additional zones.
func resizePool(own, profile topology.Pool) topology.Pool {
	zones := slices.Clone(own.Zones[:min(len(own.Zones), profile.Nodes)])
	for i := 1; len(zones) < len(profile.Zones); i++ {
		if name := fmt.Sprint("new-zone-", i); !slices.Contains(zones, name) {
			zones = append(zones, name)
		}
	}
	slices.Sort(zones)
	if own.Elastic { // The mode of an elastic pool does not depend on its current number of nodes.
		own.Nodes, own.Zones = profile.Nodes, zones
		return own
	}
	profile.Zones = zones
	return profile
}
