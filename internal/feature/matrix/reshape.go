package matrix

import (
	"context"
	"fmt"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// RenderReshaped renders a release for the case's cluster in each other shape that it could take. refused names those
// for which the release does not render.
func (c Case) RenderReshaped(ctx context.Context, prepared *release.Prepared) (renders []Rendered, refused []string, err error) {
	c.Cache = &render.Cache{}
	cases, err := c.reshaped()
	if err != nil {
		return nil, nil, err
	}
	tried, err := parallel.Map(alike(ctx, prepared, cases), func(group []Case) (Rendered, error) {
		rendered, _ := Render(ctx, prepared, group[0]) // One that fails has no output.
		rendered.Cases = group
		return rendered, context.Cause(ctx)
	})
	for _, rendered := range tried {
		if rendered.Output != nil {
			renders = append(renders, rendered)
			continue
		}
		for _, one := range rendered.Cases {
			refused = append(refused, one.Name)
		}
	}
	return renders, refused, err
}

// reshaped returns the case's cluster as it would be with the nodes of each profile, under that profile's name. All
// else stays: its version, its APIs, the names of its zones, and whether its control plane is hosted elsewhere.
func (c Case) reshaped() ([]Case, error) {
	var cases []Case
	for _, name := range topology.Profiles() {
		if name == string(topology.External) { // Its workers are those of SingleReplica.
			continue
		}
		profile, err := topology.Load(name, "")
		if err != nil {
			return nil, err
		}
		facts := *c.Facts
		facts.Workers = resized(facts.Workers, profile.Workers)
		if facts.ControlPlane.Mode != topology.External {
			facts.ControlPlane = resized(facts.ControlPlane, profile.ControlPlane)
		}
		reshaped := c
		reshaped.Name, reshaped.Facts = name, facts.WithSupports(facts.Supports)
		cases = append(cases, reshaped)
	}
	return cases, nil
}

// resized keeps as many of a pool's zones as the new nodes can be in, and makes up names only for further ones.
func resized(own, like topology.Pool) topology.Pool {
	zones := slices.Clone(own.Zones[:min(len(own.Zones), like.Nodes)])
	for i := 1; len(zones) < len(like.Zones); i++ {
		if name := fmt.Sprint("new-zone-", i); !slices.Contains(zones, name) {
			zones = append(zones, name)
		}
	}
	slices.Sort(zones)
	if own.Elastic { // Its mode does not depend on how many nodes it has for now.
		own.Nodes, own.Zones = like.Nodes, zones
		return own
	}
	like.Zones = zones
	return like
}
