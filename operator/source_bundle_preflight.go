package operator

import (
	"context"
	"fmt"
	"strings"

	"github.com/topoform/topoform/internal/feature/rbac"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// preflight finds what would make a bundle fail halfway, before any of its releases is written: inputs that do not load
// or do not render for this cluster, and rights that the operator lacks.
func (f *sourceFeed) preflight(ctx context.Context, file *release.File) error {
	var releases []*release.Prepared
	for _, spec := range file.Releases {
		// Prepare without Redact proves that encrypted files can be decrypted. The render is then redacted, which
		// tolerates a missing valuesFrom object: another release of the bundle may create it.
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

	view := f.view.Load()
	options := rbac.Options{Operator: true, Essential: true, ClusterOperator: file.Operator.ClusterOperator, Warn: func(string) {}}
	options.API, options.Cluster = view.api, f.client
	if view.hasTopology() {
		options.Facts, options.NoProfiles = []*topology.Facts{view.facts}, true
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
