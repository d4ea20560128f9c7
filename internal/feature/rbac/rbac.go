// Package rbac derives the rights that applying releases takes, from what they render on every topology.
package rbac

import (
	"context"
	"fmt"
	"slices"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// Options say whom the rights are for, and where.
type Options struct {
	// Operator adds what `topoform run` takes beyond `topoform apply`, but for its own Lease and state.
	Operator bool
	// ClusterOperator is the name under which that operator reports, if it does.
	ClusterOperator string
	// Facts are clusters to render for, besides every profile.
	Facts []*topology.Facts
	// NoProfiles renders for Facts alone, or for the topology that a release is pinned to.
	NoProfiles bool
	// Essential leaves out the rights that only let an apply check more before it writes.
	Essential bool
	// Installed, if set, lists a release's objects on the cluster. Those that have left its chart have yet to be pruned.
	Installed func(release.Spec) (apply.Inventory, error)
	// API, if there is a cluster, tells the resource and scope of kinds that nothing else does.
	API *cluster.API
	// Cluster, if set, is where the objects of valuesFrom are read.
	Cluster *cluster.Client
	// Warn is told of each assumption.
	Warn func(string)
}

// footprint is all that one release may render or look up.
type footprint struct {
	*release.Prepared

	objects []*manifest.Object
	lookups []manifest.ID
	// lacksValues is set if the cluster has not given an object of valuesFrom, without which the chart may not render yet.
	lacksValues bool
}

// Derive returns the rights that the releases take together.
func Derive(ctx context.Context, releases []*release.Prepared, options Options) (*Rights, error) {
	d := &derivation{Options: options, grants: grants{}, kinds: newCatalog(options)}
	var footprints []*footprint
	for _, prepared := range inOrderOfNeeds(releases) {
		found, err := d.trace(ctx, prepared)
		if err != nil {
			return nil, fmt.Errorf("release %s: %w", prepared.Spec.Name, err)
		}
		d.kinds.learn(found.objects) // One release may define the kinds of another.
		d.served = append(d.served, manifest.ServedAPIs(found.objects)...)
		footprints = append(footprints, found)
	}

	var created []string
	for _, found := range footprints {
		for _, rule := range releaseRules() {
			rule(d, found)
		}
		if err := pruneInstalled(d, found); err != nil {
			return nil, fmt.Errorf("release %s: %w", found.Spec.Name, err)
		}
		if found.Spec.CreateNamespace {
			created = append(created, found.Spec.Namespace)
		}
		for _, object := range found.objects {
			placed := d.place(found, object)
			for _, rule := range objectRules() {
				if err := rule(d, placed); err != nil {
					return nil, fmt.Errorf("release %s: %s: %w", found.Spec.Name, object.ID(), err)
				}
			}
			if placed.is("", "Namespace") {
				created = append(created, object.GetName())
			}
		}
	}
	rights := d.grants.rights()
	slices.Sort(created)
	rights.CreateNamespaces = slices.DeleteFunc(slices.Compact(created), func(namespace string) bool { return rights.NamespaceRules[namespace] == nil })
	return rights, nil
}

type derivation struct {
	Options

	grants grants
	kinds  *catalog
	// served lists the APIs that the releases so far define.
	served []string
}

// inOrderOfNeeds puts each release after those that it needs.
func inOrderOfNeeds(releases []*release.Prepared) (ordered []*release.Prepared) {
	specs := make([]release.Spec, len(releases))
	for i, prepared := range releases {
		specs[i] = prepared.Spec
	}
	var add func(release.Spec)
	add = func(spec release.Spec) {
		prepared := releases[slices.IndexFunc(specs, spec.Is)]
		if slices.Contains(ordered, prepared) {
			return
		}
		for _, needed := range spec.Needed(specs) {
			add(needed)
		}
		ordered = append(ordered, prepared)
	}
	for _, spec := range specs {
		add(spec)
	}
	return ordered
}

// trace renders a release as an install and as an upgrade, on each cluster that it may meet. A chart may
// refuse some of them.
func (d *derivation) trace(ctx context.Context, prepared *release.Prepared) (*footprint, error) {
	clusters, err := d.clusters(prepared)
	if err != nil {
		return nil, err
	}
	found := &footprint{Prepared: prepared}
	var failures []error
	for _, facts := range clusters {
		env := prepared.Spec.Environment(facts)
		if len(prepared.Spec.Needs) > 0 {
			env.APIVersions = slices.Concat(env.APIVersions, d.served)
		}
		env.Lookup = d.lookupFor(found)
		if err := found.add(ctx, &env); err != nil {
			failures = append(failures, fmt.Errorf("on %s: %w", facts.ControlPlane.Mode, err))
			continue
		}
		// Many charts refuse an upgrade that finds none of their Secrets, as this one does not.
		env.Release = render.ReleaseInfo{Revision: 2, Upgrade: true}
		_ = found.add(ctx, &env)
	}
	if len(failures) == len(clusters) && !found.lacksValues {
		return nil, failures[0]
	}
	for i, failure := range failures {
		if !slices.ContainsFunc(failures[:i], func(told error) bool { return told.Error() == failure.Error() }) {
			d.Warn(fmt.Sprintf("release %s gets no rights for what it cannot render %v", prepared.Spec.Name, failure))
		}
	}
	return found, nil
}

func (f *footprint) add(ctx context.Context, env *render.Environment) error {
	output, err := f.Render(ctx, *env)
	if err != nil {
		return err
	}
	env.Generated = output.Generated // Keys take long to make.
	objects, err := output.Objects()
	if err != nil {
		return err
	}
	crds, err := output.CRDs()
	if f.Spec.SkipCRDs {
		crds = nil
	}
	for _, object := range slices.Concat(crds, objects) {
		if !object.IsHook() || !f.Spec.NoHooks && object.RunsOutsideTests() || f.Spec.Test && object.RunsAt(manifest.Test) {
			f.objects = append(f.objects, object)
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
		// An administrator can turn this on at any time, and charts for OpenShift then render more.
		for _, facts := range slices.Clone(clusters) {
			preview := *facts
			preview.OpenShift.FeatureSet = "TechPreviewNoUpgrade"
			clusters = append(clusters, &preview)
		}
	}
	return clusters, nil
}
