package release

import (
	"context"
	"slices"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/render"
)

// loadGenerated returns the record's generated values. A record of format 1 does not say where they have landed,
// so that is read off its newest revision.
func (r *run) loadGenerated(ctx context.Context) (render.Generated, error) {
	if r.saved.Format == recordFormat {
		return r.saved.Generated, nil
	}
	newest, err := r.newestRendered(ctx)
	return newest.Located(), err
}

// newestRendered returns the record's generated values with the objects of its newest revision. It reads no
// objects if there are no values, and finds none once the release is deleted.
func (r *run) newestRendered(ctx context.Context) (render.Rendered, error) {
	rendered := render.Rendered{Generated: r.saved.Generated, Namespace: r.store.Namespace}
	newest, found := r.saved.newestStored()
	if !found || r.saved.Generated.IsZero() {
		return rendered, nil
	}
	stored, err := r.getRevision(ctx, newest.Number)
	rendered.Objects = stored.objects
	return rendered, cluster.IgnoreNotFound(err) // An interrupted delete may have swept it away.
}

// withCurrentGeneratedValues returns an earlier revision with the generated values that its places have now.
func (r *run) withCurrentGeneratedValues(ctx context.Context, earlier render.Rendered) (render.Rendered, error) {
	today, err := r.newestRendered(ctx)
	if err != nil {
		return render.Rendered{}, err
	}
	if r.saved.Format != recordFormat {
		today.Generated = today.Located()
	}
	live := r.newLookupCache()
	return today.RollBackTo(ctx, earlier, func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		if !slices.ContainsFunc(r.saved.Inputs.Lookups, func(made recordedLookup) bool {
			return made.lookupQuery == lookupQuery{apiVersion, kind, namespace, name}
		}) {
			return nil, nil
		}
		return live.read(ctx, apiVersion, kind, namespace, name)
	})
}
