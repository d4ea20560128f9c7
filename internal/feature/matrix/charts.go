package matrix

import (
	"context"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// Charts loads and parses each chart once, however many releases and environments use it. The zero value is ready.
type Charts struct {
	loaded parallel.Once[render.Source, *render.Chart]
}

// Prepare is [release.Prepare] with a shared chart.
func (c *Charts) Prepare(ctx context.Context, spec release.Spec) (*release.Prepared, error) {
	// The values come first, so that a mistake in them is reported before a download.
	prepared, err := release.PrepareWith(spec, nil)
	if err != nil {
		return nil, err
	}
	prepared.Chart, err = c.loaded.Do(spec.Source(), func() (*render.Chart, error) { return render.Load(ctx, spec.Source()) })
	if err != nil {
		return nil, err
	}
	return prepared, nil
}
