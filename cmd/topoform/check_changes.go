package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// followers gathers the renders of one environment's releases that follow the topology.
type followers struct {
	mutex   sync.Mutex
	renders map[*release.Prepared][]matrix.Rendered
}

func (f *followers) add(prepared *release.Prepared, rendered matrix.Rendered) {
	if prepared.Spec.Pinned() || prepared.Needs() == topology.NeedNothing {
		return
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.renders == nil {
		f.renders = map[*release.Prepared][]matrix.Rendered{}
	}
	f.renders[prepared] = append(f.renders[prepared], rendered)
}

// changes follows a release between the topologies that it was rendered for. Where that is one known cluster, it
// follows that cluster as it gains and loses nodes. No cluster becomes another environment.
func (c *checker) changes(ctx context.Context, prepared *release.Prepared, renders []matrix.Rendered) error {
	var own string
	if len(renders) == 1 && len(renders[0].Cases) == 1 {
		own = renders[0].Cases[0].Name
		others, err := c.reshaped(ctx, prepared, renders[0].Cases[0])
		if err != nil {
			return err
		}
		renders = append(others, renders[0])
	}
	states := make([]check.State, len(renders))
	for i, rendered := range renders {
		states[i].Objects = rendered.Objects
		states[i].Over = func(installed []*manifest.Object) ([]*manifest.Object, error) {
			upgraded, err := matrix.RenderOver(ctx, prepared, rendered.Cases[0], installed)
			return upgraded.Objects, err
		}
		for _, on := range rendered.Cases {
			states[i].Topologies = append(states[i].Topologies, on.Name)
		}
	}
	c.report.AddChanges(prepared.Spec.Name, states, own, c.options(prepared.Spec, check.Options{}))
	return nil
}

// reshaped lists a shape that the release does not render for as not judged: a chart may well refuse too few nodes.
func (c *checker) reshaped(ctx context.Context, prepared *release.Prepared, own matrix.Case) ([]matrix.Rendered, error) {
	renders, refused, err := own.RenderReshaped(ctx, prepared)
	for _, name := range refused {
		what := fmt.Sprintf("a change of %s to %s for release %s", own.Name, name, prepared.Spec.Name)
		c.report.AddGaps([]check.Gap{{What: what, Why: "it does not render there; --topology " + name + " shows why"}})
	}
	return renders, err
}
