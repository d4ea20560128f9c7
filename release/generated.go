package release

import (
	"context"
	"slices"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/render"
)

// loadGenerated returns the record's generated values. A record of format 1 does not say which fields hold them, so
// that is worked out from the objects of its newest revision.
func (r *run) loadGenerated(ctx context.Context) (render.Generated, error) {
	if r.saved.Format == recordFormat {
		return r.saved.Generated, nil
	}
	newest, err := r.newestRendered(ctx)
	return newest.Located(), err
}

// newestRendered returns the record's generated values together with the objects of its newest stored revision. There
// are no objects if the release has been deleted, or if it has no generated values.
func (r *run) newestRendered(ctx context.Context) (render.Rendered, error) {
	rendered := render.Rendered{Generated: r.saved.Generated, Namespace: r.store.Namespace}
	newest, found := r.saved.newestStored()
	if !found || r.saved.Generated.IsZero() {
		return rendered, nil
	}
	stored, err := r.getRevision(ctx, newest.Number)
	rendered.Objects = stored.objects
	return rendered, cluster.IgnoreNotFound(err) // An interrupted delete may have removed the revision.
}

// withCurrentGeneratedValues returns an earlier revision with its generated values replaced by those that are in use
// now, so that a rollback does not change a password.
func (r *run) withCurrentGeneratedValues(ctx context.Context, earlier render.Rendered) (render.Rendered, error) {
	current, err := r.newestRendered(ctx)
	if err != nil {
		return render.Rendered{}, err
	}
	if r.saved.Format != recordFormat {
		current.Generated = current.Located()
	}
	live := r.newLookupCache()
	return current.RollBackTo(ctx, earlier, func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		if !slices.ContainsFunc(r.saved.Inputs.Lookups, func(lookup recordedLookup) bool {
			return lookup.lookupQuery == lookupQuery{apiVersion, kind, namespace, name}
		}) {
			return nil, nil
		}
		return live.read(ctx, apiVersion, kind, namespace, name)
	})
}
