package values

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/base/sops"
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/load"
	"github.com/topoform/topoform/render/internal/tree"
)

// Defaults holds the parsed values.yaml of a chart and of each subchart. It is safe for concurrent use.
type Defaults struct {
	root     *load.Chart
	version  helm.Version
	byChart  map[*load.Chart]map[string]any
	warnings []string
}

// ParseDefaults reads every values.yaml in a tree of charts.
func ParseDefaults(root *load.Chart, version helm.Version) (*Defaults, error) {
	charts := slices.Collect(root.All)
	parsed, err := parallel.Map(charts, func(loaded *load.Chart) (map[string]any, error) {
		return parseFile(path.Join(loaded.Name(), load.ValuesFile), loaded.File(load.ValuesFile), version)
	})
	if err != nil {
		return nil, err
	}
	d := &Defaults{root: root, version: version, byChart: map[*load.Chart]map[string]any{}}
	for i, loaded := range charts {
		if sops.HasMetadata(parsed[i]) {
			return nil, fmt.Errorf("%s is encrypted, but a chart's own values are never decrypted; move the secrets to a file that you give as values",
				path.Join(loaded.Name(), load.ValuesFile))
		}
		d.byChart[loaded] = parsed[i]
		if version != helm.V4 && hasLaterDocument(loaded.File(load.ValuesFile)) {
			d.warnings = append(d.warnings, path.Join(loaded.Name(), load.ValuesFile)+
				": only its first YAML document counts, as in Helm 3; Helm 4's rules merge them all")
		}
	}
	return d, nil
}

// ChartTemplates lists the templates of computed values that a chart and its subcharts ship.
func ChartTemplates(root *load.Chart) []Template {
	var templates []Template
	for loaded := range root.All {
		if t, found := chartTemplate(loaded, loaded.Name()); found {
			templates = append(templates, t)
		}
	}
	return templates
}

// chartTemplate returns a chart's topology.yaml.gotmpl. chartPath is the path of names or aliases that leads to the
// chart.
func chartTemplate(loaded *load.Chart, chartPath string) (Template, bool) {
	name := path.Join(chartPath, load.TopologyFile)
	t := Template{Name: name, ID: name, Text: loaded.File(load.TopologyFile)}
	return t, t.Text != nil
}

// Coalesced is a chart with its final values, ready to render. Whatever templates can change in it is a copy.
type Coalesced struct {
	// Chart has the subcharts that are enabled, under their aliases.
	Chart    *chart.Chart
	Values   map[string]any
	Warnings []string

	version helm.Version
	// conditionPaths and disabled are as in coalescer.
	conditionPaths [][]string
	disabled       []string
}

// Coalesce puts the user's values over the defaults, as `helm install` does. It does not change user.
func (d *Defaults) Coalesce(user map[string]any, compute Compute) (Coalesced, error) {
	if kind := d.root.Metadata.Type; kind != "" && kind != "application" {
		return Coalesced{}, fmt.Errorf("chart %s is a %s chart, which only other charts can use", d.root.Name(), kind)
	}
	root, err := d.copyForRender(d.root, d.root.Name(), compute)
	if err != nil {
		return Coalesced{}, err
	}
	c := &coalescer{version: d.version, warnings: slices.Clone(d.warnings)}
	if err := c.enableSubcharts(root, user, ""); err != nil {
		return Coalesced{}, err
	}
	if err := c.importValues(root); err != nil {
		return Coalesced{}, err
	}
	values, err := c.coalesce(root, user, nullRemoves)
	slices.Sort(c.warnings)
	return Coalesced{Chart: root, Values: values, Warnings: slices.Compact(c.warnings), version: d.version, conditionPaths: c.conditionPaths, disabled: c.disabled}, err
}

// copyForRender returns a copy of a tree of charts with its default values, since coalescing changes the tree.
// chartPath is the path of names or aliases that leads to the chart.
func (d *Defaults) copyForRender(loaded *load.Chart, chartPath string, compute Compute) (*chart.Chart, error) {
	instance := *loaded.Chart
	instance.Values = d.byChart[loaded]
	instance.Metadata = withOwnDependencies(loaded.Metadata)
	instance.Metadata.Name = path.Base(chartPath)
	// A template can sort these in place, with sortAlpha.
	instance.Metadata.Keywords = slices.Clone(loaded.Metadata.Keywords)
	instance.Metadata.Sources = slices.Clone(loaded.Metadata.Sources)

	if t, found := chartTemplate(loaded, chartPath); found {
		computed, err := compute.values(t, d.version)
		if err != nil {
			return nil, err
		}
		instance.Values = map[string]any{}
		Overlay(instance.Values, tree.Copy(d.byChart[loaded]))
		Overlay(instance.Values, computed)
	}

	for _, subchart := range loaded.Subcharts {
		for _, name := range resolveAliases(subchart, instance.Metadata.Dependencies) {
			nested, err := d.copyForRender(subchart, path.Join(chartPath, name), compute)
			if err != nil {
				return nil, err
			}
			instance.AddDependency(nested)
		}
	}
	return &instance, nil
}

func withOwnDependencies(metadata *chart.Metadata) *chart.Metadata {
	copied := *metadata
	copied.Dependencies = slices.Clone(metadata.Dependencies)
	for i, dependency := range copied.Dependencies {
		copied.Dependencies[i] = new(*dependency)
	}
	return &copied
}

// resolveAliases returns the names under which to add a subchart. Normally the subchart is added once, and
// enableSubcharts copies it for each alias later. A subchart with computed values is added once for each alias now, so
// that each alias runs the template itself and gets its own generated values.
func resolveAliases(subchart *load.Chart, dependencies []*chart.Dependency) (names []string) {
	hasComputedValues := len(ChartTemplates(subchart)) > 0
	for _, d := range dependencies {
		if hasComputedValues && d.Name == subchart.Name() && chartutil.IsCompatibleRange(d.Version, subchart.Metadata.Version) {
			d.Name = cmp.Or(d.Alias, d.Name)
			names = append(names, d.Name)
		}
	}
	if names == nil {
		return []string{subchart.Name()}
	}
	return names
}
