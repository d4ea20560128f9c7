package render

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// coalesce returns the enabled charts and their values, as `helm install` works them out.
func (p *pass) coalesce(ctx context.Context) (*chart.Chart, chartutil.Values, error) {
	if kind := p.Chart.root.Metadata.Type; kind != "" && kind != "application" {
		return nil, nil, fmt.Errorf("chart %s is a %s chart, which only other charts can use", p.Chart.Name(), kind)
	}
	if err := p.Chart.parse(); err != nil {
		return nil, nil, err
	}
	root, err := p.instance(ctx, p.Chart.root, p.Chart.Name())
	if err != nil {
		return nil, nil, err
	}
	defaults := setAside(root, p.user)
	if err := chartutil.ProcessDependenciesWithMerge(root, p.user); err != nil {
		return nil, nil, withoutValue(err)
	}
	values, err := chartutil.CoalesceValues(root, p.user)
	if err != nil {
		return nil, nil, withoutValue(err)
	}
	defaults.putBack(root, values)
	return root, values, nil
}

// withoutValue rewords the one error of coalescing, in which Helm prints the value.
func withoutValue(err error) error {
	if rest, found := strings.CutPrefix(err.Error(), "type mismatch on "); found {
		subchart, _, _ := strings.Cut(rest, ":")
		return fmt.Errorf("the value of %s must be a map, since it holds the values of that subchart", subchart)
	}
	return err
}

// instance returns a tree of Helm charts for one pass, since Helm changes the tree that it is given.
// It only reads their values. at is the path of names or aliases that leads to f.
func (p *pass) instance(ctx context.Context, f *folder, at string) (*chart.Chart, error) {
	instance, metadata := *f.Chart, *f.Metadata
	instance.Metadata, metadata.Name = &metadata, path.Base(at)
	instance.Raw = []*chart.File{{Name: at}}
	// sortAlpha sorts these in place.
	metadata.Keywords, metadata.Sources = slices.Clone(metadata.Keywords), slices.Clone(metadata.Sources)
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, dependency := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*dependency)
	}

	if template := f.file(topologyFile); template != nil {
		computed, err := p.compute(ctx, path.Join(at, topologyFile), template, nil)
		if err != nil {
			return nil, err
		}
		instance.Values = map[string]any{}
		overlay(instance.Values, copyTree(f.Values).(map[string]any))
		overlay(instance.Values, computed)
	}

	for _, subchart := range f.subcharts {
		for _, name := range subchart.resolveAliases(metadata.Dependencies) {
			nested, err := p.instance(ctx, subchart, path.Join(at, name))
			if err != nil {
				return nil, err
			}
			instance.AddDependency(nested)
		}
	}
	return &instance, nil
}

// resolveAliases returns the names under which a subchart is needed. Helm would make the aliases later, from
// one set of values, so where those are computed it is done here, and each alias draws its own.
func (f *folder) resolveAliases(dependencies []*chart.Dependency) (names []string) {
	computes := slices.ContainsFunc(slices.Collect(f.all), func(f *folder) bool { return f.file(topologyFile) != nil })
	for _, d := range dependencies {
		if computes && d.Name == f.Name() && chartutil.IsCompatibleRange(d.Version, f.Metadata.Version) {
			d.Name = cmp.Or(d.Alias, d.Name)
			names = append(names, d.Name)
		}
	}
	if names == nil {
		return []string{f.Name()}
	}
	return names
}
