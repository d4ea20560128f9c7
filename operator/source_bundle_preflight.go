package operator

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/topoform/topoform/internal/feature/rbac"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// preflightResult is what rendering a bundle's releases gave, with all that those renders depended on. It is kept for
// a refused bundle, so that the next poll need not render it again.
type preflightResult struct {
	// permissions are what the bundle needs. They are nil if renderErr is set.
	permissions *rbac.Permissions
	renderErr   error

	bundle bundleIdentity
	view   clusterView
	specs  []release.Spec
	values string
	// expires allows for a failure that no input explains, such as a post-renderer that was killed.
	expires time.Time
}

// preflight finds what would make a bundle fail halfway, before any of its releases is written: inputs that do not load
// or do not render for this cluster, and permissions that the operator lacks.
func (f *bundleFollower) preflight(ctx context.Context, identity bundleIdentity, file *release.File, explain func(error) error) error {
	releases, err := prepareForPreflight(ctx, file.Releases)
	if err != nil {
		return err
	}
	result := &preflightResult{
		bundle: identity, view: *f.view.Load(), specs: file.Releases, values: f.valuesVersions(ctx, file.Releases),
		expires: time.Now().Add(resyncInterval),
	}
	options := rbac.Options{
		Operator: true, Essential: true, ClusterOperator: file.Operator.ClusterOperator,
		API: result.view.api, Cluster: f.client, Warn: func(string) {},
	}
	if result.view.hasTopology() {
		options.Facts = []*topology.Facts{result.view.facts}
		options.NoProfiles = true
	}
	result.permissions, err = rbac.Derive(ctx, releases, options)
	result.renderErr = explain(err)
	f.lastPreflight = result
	return f.refusal(ctx, result)
}

// prepareForPreflight first loads each release in full, which proves that its encrypted files can be decrypted. It
// returns them redacted, because such a render tolerates a missing valuesFrom object: another release may create it.
func prepareForPreflight(ctx context.Context, specs []release.Spec) ([]*release.Prepared, error) {
	var releases []*release.Prepared
	for _, spec := range specs {
		prepared, err := release.Prepare(ctx, spec)
		if err == nil {
			spec.Redact = true
			prepared, err = release.PrepareWith(spec, prepared.Chart)
		}
		if err != nil {
			return nil, fmt.Errorf("release %s: %w", spec.Name, err)
		}
		releases = append(releases, prepared)
	}
	return releases, nil
}

// repeatRefusal returns why a bundle is still refused, if the last preflight was of this bundle and its renders would
// give the same again. Only the operator's permissions are checked anew.
func (f *bundleFollower) repeatRefusal(ctx context.Context, identity bundleIdentity) error {
	last := f.lastPreflight
	if last == nil || last.bundle != identity || time.Now().After(last.expires) {
		return nil
	}
	if !last.view.rendersSameAs(*f.view.Load(), true) || last.values != f.valuesVersions(ctx, last.specs) {
		return nil
	}
	return f.refusal(ctx, last)
}

// refusal returns the render's error, or else an error that lists the permissions which the operator lacks now.
func (f *bundleFollower) refusal(ctx context.Context, result *preflightResult) error {
	if result.renderErr != nil {
		return result.renderErr
	}
	missing, err := result.permissions.Missing(ctx, f.client)
	if err != nil || len(missing) == 0 {
		return err
	}
	return fmt.Errorf("it needs permissions that the operator lacks, which topoform operator install grants:\n%s", strings.Join(missing, "\n"))
}

// valuesVersions returns a text that changes when a valuesFrom object does, or when permission to read it is granted.
func (f *bundleFollower) valuesVersions(ctx context.Context, specs []release.Spec) string {
	var versions strings.Builder
	for _, spec := range specs {
		for _, from := range spec.ValuesFrom {
			object, err := readValuesObject(ctx, f.client, spec.Namespace, from)
			fmt.Fprintln(&versions, object.version, err)
		}
	}
	return versions.String()
}
