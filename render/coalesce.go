package render

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
	aside := setAside(root, p.user)
	if err := chartutil.ProcessDependenciesWithMerge(root, p.user); err != nil {
		return nil, nil, withoutValue(err)
	}
	values, err := chartutil.CoalesceValues(root, p.user)
	if err != nil {
		return nil, nil, withoutValue(err)
	}
	aside.putBack(root, values)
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

// asideValues holds each chart's top-level defaults that nothing overrides or reads while coalescing.
// Helm would copy them five times over by reflection, which for many charts takes longer than their
// templates do. The key is a marker in the chart's Raw, which Helm's aliases of it share.
type asideValues map[*chart.File]map[string]any

func setAside(root *chart.Chart, user map[string]any) asideValues {
	charts := allCharts(root)
	subcharts := map[string]bool{}
	involved := map[string]bool{chartutil.GlobalKey: true, "tags": true}
	for _, c := range charts {
		for _, subchart := range c.Dependencies() {
			subcharts[subchart.Name()] = true
		}
		for _, dependency := range c.Metadata.Dependencies {
			if len(dependency.ImportValues) > 0 {
				return nil
			}
			subcharts[dependency.Name], subcharts[dependency.Alias] = true, true
			for _, key := range strings.FieldsFunc(dependency.Condition, func(r rune) bool { return r == '.' || r == ',' }) {
				involved[strings.TrimSpace(key)] = true
			}
		}
	}
	maps.Copy(involved, subcharts)

	// involve notes the keys that values set, if they do override, and all that they set in subcharts.
	var involve func(values map[string]any, overrides bool)
	involve = func(values map[string]any, overrides bool) {
		for key, value := range values {
			involved[key] = involved[key] || overrides
			if nested, isMap := value.(map[string]any); isMap && subcharts[key] {
				involve(nested, true)
			}
		}
	}
	involve(user, true)
	for _, c := range charts {
		involve(c.Values, false)
	}

	aside := asideValues{}
	for _, c := range charts {
		kept, removed := map[string]any{}, map[string]any{}
		for key, value := range c.Values {
			// Whether a null survives depends on the chart's place in the tree.
			if involved[key] || value == nil {
				kept[key] = value
			} else {
				removed[key] = value
			}
		}
		c.Values, aside[c.Raw[0]] = kept, removed
	}
	return aside
}

func (a asideValues) putBack(c *chart.Chart, values map[string]any) {
	maps.Copy(values, copyTree(a[c.Raw[0]]).(map[string]any))
	for _, subchart := range c.Dependencies() {
		if nested, isMap := values[subchart.Name()].(map[string]any); isMap {
			a.putBack(subchart, nested)
		}
	}
}
