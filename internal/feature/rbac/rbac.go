// Package rbac derives the RBAC permissions that applying a set of releases needs. It serves `topoform rbac`, `topoform
// operator install`, and the operator's check of a new bundle.
//
// Start at [Derive]. It renders each release for every topology that it may meet, runs the rules in rules.go and
// admission.go on the release and on each object, and merges what they grant into [Permissions]. [Permissions.Missing]
// asks a cluster which of those permissions the caller lacks.
package rbac

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// Options say who the permissions are for, and which clusters to render for.
type Options struct {
	// Operator adds what `topoform run` needs beyond `topoform apply`, except for its own Lease and state.
	Operator bool
	// ClusterOperator names the object that the operator reports its status to, if any.
	ClusterOperator string
	// Facts are clusters to render for, besides every profile.
	Facts []*topology.Facts
	// NoProfiles renders for Facts alone, or for the topology that a release is pinned to.
	NoProfiles bool
	// Essential leaves out the permissions that are only needed for optional checks before a write.
	Essential bool
	// Installed, if set, is used to keep the permissions to prune objects that have left their chart.
	Installed Installation
	// API, if set, gives the resource and scope of kinds that the releases do not define.
	API *cluster.API
	// Cluster, if set, is where the objects of valuesFrom are read.
	Cluster *cluster.Client
	// Warn is called for each assumption that Derive makes.
	Warn func(string)
}

// renderedRelease is everything that one release rendered or looked up, on all topologies together.
type renderedRelease struct {
	*release.Prepared

	objects []*manifest.Object
	lookups []manifest.ID
	// missingValuesFrom is set if a valuesFrom object could not be read. The chart may then fail to render for now.
	missingValuesFrom bool
}

// Derive returns the permissions that the releases need together.
func Derive(ctx context.Context, releases []*release.Prepared, options Options) (*Permissions, error) {
	d := &derivation{Options: options, grants: grants{}, kinds: newKindCatalog(options)}
	specs := make([]release.Spec, len(releases))
	for i, prepared := range releases {
		specs[i] = prepared.Spec
	}
	var rendered []*renderedRelease
	for _, spec := range release.Ordered(specs) {
		prepared := releases[slices.IndexFunc(specs, spec.Is)]
		r, err := d.renderEverywhere(ctx, prepared)
		if err != nil {
			return nil, fmt.Errorf("release %s: %w", prepared.Spec.Name, err)
		}
		d.kinds.addCRDs(r.objects) // One release may define the kinds of another.
		d.served = append(d.served, manifest.ServedAPIs(r.objects)...)
		rendered = append(rendered, r)
	}
	for _, r := range rendered {
		if err := d.grantRelease(r); err != nil {
			return nil, fmt.Errorf("release %s: %w", r.Spec.Name, err)
		}
	}
	for _, r := range rendered {
		if err := d.keepPrunePermissions(ctx, r); err != nil {
			return nil, fmt.Errorf("release %s: %w", r.Spec.Name, err)
		}
	}
	permissions := d.grants.permissions()
	permissions.CreateNamespaces = slices.DeleteFunc(createdNamespaces(rendered), func(namespace string) bool {
		return permissions.NamespaceRules[namespace] == nil
	})
	return permissions, nil
}

// grantRelease runs every rule on a release and its objects.
func (d *derivation) grantRelease(r *renderedRelease) error {
	for _, rule := range releaseRules() {
		rule(d, r)
	}
	for _, object := range r.objects {
		scoped := d.scope(r, object)
		for _, rule := range objectRules() {
			if err := rule(d, scoped); err != nil {
				return fmt.Errorf("%s: %w", object.ID(), err)
			}
		}
	}
	return nil
}

// createdNamespaces returns the sorted names of the namespaces that the releases create.
func createdNamespaces(releases []*renderedRelease) []string {
	var names []string
	for _, r := range releases {
		if r.Spec.CreateNamespace {
			names = append(names, r.Spec.Namespace)
		}
		for _, object := range r.objects {
			if id := object.ID(); id.Group == "" && id.Kind == "Namespace" {
				names = append(names, id.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// derivation is the state of one call of Derive.
type derivation struct {
	Options

	grants grants
	kinds  *kindCatalog
	// served lists the APIs that the releases rendered so far define.
	served []string
	// rulesByNamespace caches Installed.Rules.
	rulesByNamespace parallel.Once[string, []rbacv1.PolicyRule]
}

// renderEverywhere renders a release as an install and as an upgrade, for each cluster that it may meet. It fails only
// if the chart renders for none of them.
func (d *derivation) renderEverywhere(ctx context.Context, prepared *release.Prepared) (*renderedRelease, error) {
	clusters, err := d.clusters(prepared)
	if err != nil {
		return nil, err
	}
	r := &renderedRelease{Prepared: prepared}
	var failures []error
	for _, facts := range clusters {
		env := prepared.Spec.Environment(facts)
		if len(prepared.Spec.Needs) > 0 {
			env.APIVersions = slices.Concat(env.APIVersions, d.served)
		}
		env.Lookup = d.lookupFor(r)
		if err := r.render(ctx, &env); err != nil {
			failures = append(failures, fmt.Errorf("on %s: %w", facts.ControlPlane.Mode, err))
			continue
		}
		// Ignore a failure here. Many charts refuse an upgrade when lookup finds none of their Secrets.
		env.Release = render.ReleaseInfo{Revision: 2, Upgrade: true}
		_ = r.render(ctx, &env)
	}
	if len(failures) == len(clusters) && !r.missingValuesFrom {
		return nil, failures[0]
	}
	for i, failure := range failures {
		if !slices.ContainsFunc(failures[:i], func(earlier error) bool { return earlier.Error() == failure.Error() }) {
			d.Warn(fmt.Sprintf("release %s gets no permissions for what it cannot render %v", prepared.Spec.Name, failure))
		}
	}
	return r, nil
}

// render adds the objects of one render.
func (r *renderedRelease) render(ctx context.Context, env *render.Environment) error {
	output, err := r.Render(ctx, *env)
	if err != nil {
		return err
	}
	env.Generated = output.Generated // Reuse generated values in the next render, since keys are slow to generate.
	objects, err := output.Objects()
	if err != nil {
		return err
	}
	crds, err := output.CRDs()
	if r.Spec.SkipCRDs {
		crds = nil
	}
	for _, object := range slices.Concat(crds, objects) {
		runsAsHook := !r.Spec.NoHooks && object.RunsOutsideTests()
		runsAsTest := r.Spec.Test && object.RunsAt(manifest.Test)
		if !object.IsHook() || runsAsHook || runsAsTest {
			r.objects = append(r.objects, object)
		}
	}
	return err
}

// clusters lists the facts to render a release for.
func (d *derivation) clusters(prepared *release.Prepared) ([]*topology.Facts, error) {
	spec := prepared.Spec
	names := topology.Profiles()
	if prepared.Needs() == topology.NeedNothing {
		names = names[:1]
	}
	clusters := slices.Clone(d.Facts)
	if d.NoProfiles {
		names = nil
	}
	if spec.Pinned() {
		names = append(names, spec.Topology)
	}
	if spec.Pinned() && d.NoProfiles {
		clusters = nil
	}
	for _, name := range names {
		facts, err := topology.Load(name, spec.KubeVersion)
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, facts)
	}
	if prepared.Needs() > topology.NeedNothing && !d.NoProfiles {
		// An administrator can turn on Tech Preview at any time, and OpenShift's charts then render more objects.
		for _, facts := range slices.Clone(clusters) {
			preview := *facts
			preview.OpenShift.FeatureSet = "TechPreviewNoUpgrade"
			clusters = append(clusters, &preview)
		}
	}
	return clusters, nil
}
