package matrix

import (
	"context"

	"github.com/topoform/topoform/release"
)

// Releases is a [Matrix] with one environment.
type Releases struct {
	All, Picked []release.Spec
	Charts      *Charts
	Cases       func(release.Spec) ([]Case, error)
}

// Each calls the function that user returns for each render.
func (r Releases) Each(ctx context.Context, user func(*release.Prepared) func(Rendered) error) error {
	m := Matrix{Environments: []Environment{{All: r.All, Picked: r.Picked}}, Cases: r.Cases, Charts: r.Charts}
	return m.Each(ctx, func() Visitor {
		return func(visited *Release) error {
			use := user(visited.Prepared)
			for _, rendered := range visited.Renders {
				if err := use(rendered); err != nil {
					return err
				}
			}
			return nil
		}
	})
}
