package main

import (
	"fmt"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// checkTopologyChanges finds the upgrades that would fail when a cluster changes its topology.
//
// If the release was rendered for several profiles, it looks at the change between each two of them. If it was rendered
// for one known cluster, it looks at that cluster gaining or losing nodes. It never compares two environments, since
// one does not turn into another.
func (c *releaseChecker) checkTopologyChanges(r *matrix.Release) error {
	followsTopology := !r.Spec.Pinned() && r.Needs() > topology.NeedNothing
	if !followsTopology {
		return nil
	}
	renders := r.Renders
	var knownCluster string
	if len(renders) == 1 && len(renders[0].Cases) == 1 {
		knownCluster = renders[0].Cases[0].Name
		resized, err := c.renderResized(r, renders[0].Cases[0])
		if err != nil {
			return err
		}
		renders = append(resized, renders[0])
	}

	states := make([]check.State, len(renders))
	for i, rendered := range renders {
		states[i].Objects = rendered.Objects
		states[i].RenderOver = func(installed []*manifest.Object) ([]*manifest.Object, error) {
			upgraded, err := matrix.RenderOver(c.cmd.Context(), r.Prepared, rendered.Cases[0], installed)
			return upgraded.Objects, err
		}
		for _, on := range rendered.Cases {
			states[i].Topologies = append(states[i].Topologies, on.Name)
		}
	}
	c.report.AddChanges(r.Spec.Name, states, knownCluster, c.withSettings(check.Options{}, r.Spec))
	return nil
}

// renderResized reports a size for which the release does not render as unchecked, and not as an error, because a chart
// may deliberately refuse a cluster with too few nodes.
func (c *releaseChecker) renderResized(r *matrix.Release, cluster matrix.Case) ([]matrix.Rendered, error) {
	renders, failed, err := r.RenderResized(c.cmd.Context(), cluster)
	for _, profile := range failed {
		c.report.AddGaps([]check.Gap{{
			What: fmt.Sprintf("a change of %s to %s for release %s", cluster.Name, profile, r.Spec.Name),
			Why:  "it does not render there; --topology " + profile + " shows why",
		}})
	}
	return renders, err
}
