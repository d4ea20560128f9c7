package operator

import (
	"context"
	"fmt"
	"strings"

	"github.com/topoform/topoform/internal/feature/rbac"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// admit finds what would stop a bundle halfway, before any of its releases is written: inputs that do not load or do not
// render for this cluster, and rights that the operator lacks.
func (f *feed) admit(ctx context.Context, file *release.File) error {
	var releases []*release.Prepared
	for _, spec := range file.Releases {
		// That shows whether there is a key for what is encrypted. The render then does without the secrets, and without
		// any object of valuesFrom that is missing, since another release of the bundle may bring it.
		prepared, err := release.Prepare(ctx, spec)
		if err == nil {
			spec.Redact = true
			prepared, err = release.PrepareWith(spec, prepared.Chart)
		}
		if err != nil {
			return fmt.Errorf("release %s: %w", spec.Name, err)
		}
		releases = append(releases, prepared)
	}

	seen := f.seen.Load()
	options := rbac.Options{Operator: true, Essential: true, ClusterOperator: file.Operator.ClusterOperator, Warn: func(string) {}}
	options.API, options.Cluster = seen.api, f.client
	if seen.hasShape() {
		options.Facts, options.NoProfiles = []*topology.Facts{seen.facts}, true
	}
	rights, err := rbac.Derive(ctx, releases, options)
	if err != nil {
		return err
	}
	missing, err := rights.Missing(ctx, f.client)
	if err != nil || len(missing) == 0 {
		return err
	}
	return fmt.Errorf("it needs rights that the operator lacks, which topoform operator install grants:\n%s", strings.Join(missing, "\n"))
}
