package helmimport

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/topoform/topoform/internal/helmrelease"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/remote"
)

// searchTime keeps a repository that is gone from holding up the import.
const searchTime = 20 * time.Second

// findRepository returns the only one of the user's Helm repositories that has the chart, or "".
// It is a convenience, so a repository that fails is one that does not have it.
func findRepository(ctx context.Context, chart helmrelease.Chart) string {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	repositories, _ := remote.Repositories()
	names := slices.Collect(maps.Keys(repositories))

	found := make([]string, len(names))
	var searches sync.WaitGroup
	for i, name := range names {
		searches.Go(func() {
			candidate, err := render.Load(ctx, render.Source{Chart: name + "/" + chart.Name, Version: chart.Version})
			if err == nil && candidate.AppVersion() == chart.AppVersion {
				found[i] = remote.Redacted(repositories[name])
			}
		})
	}
	searches.Wait()

	slices.Sort(found)
	if found = slices.DeleteFunc(slices.Compact(found), func(url string) bool { return url == "" }); len(found) != 1 {
		return ""
	}
	return found[0]
}
