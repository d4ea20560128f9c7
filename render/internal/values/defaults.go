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

// Defaults are the values.yaml files of a chart and its subcharts, parsed. They are safe for concurrent use.
type Defaults struct {
	root     *load.Chart
	version  helm.Version
	byFolder map[*load.Chart]map[string]any
	warnings []string
}

// ParseDefaults reads every values.yaml in a tree of charts.
func ParseDefaults(root *load.Chart, version helm.Version) (*Defaults, error) {
	folders := slices.Collect(root.All)
	parsed, err := parallel.Map(folders, func(f *load.Chart) (map[string]any, error) {
		return parseFile(path.Join(f.Name(), load.ValuesFile), f.File(load.ValuesFile), version)
	})
	if err != nil {
		return nil, err
	}
	d := &Defaults{root: root, version: version, byFolder: map[*load.Chart]map[string]any{}}
	for i, folder := range folders {
		if sops.HasMetadata(parsed[i]) {
			return nil, fmt.Errorf("%s is encrypted, but a chart's own values are never decrypted; move the secrets to a file that you give as values",
				path.Join(folder.Name(), load.ValuesFile))
		}
		d.byFolder[folder] = parsed[i]
		if version != helm.V4 && hasLaterDocument(folder.File(load.ValuesFile)) {
			d.warnings = append(d.warnings, path.Join(folder.Name(), load.ValuesFile)+
				": only its first YAML document counts, as in Helm 3; Helm 4's rules merge them all")
		}
	}
	return d, nil
}

// ChartTemplates lists the templates of values that a chart and its subcharts ship.
func ChartTemplates(root *load.Chart) []Template {
	var templates []Template
	for folder := range root.All {
		if t, found := chartTemplate(folder, folder.Name()); found {
			templates = append(templates, t)
		}
	}
	return templates
}

// chartTemplate takes the path of names or aliases that leads to the folder.
func chartTemplate(f *load.Chart, at string) (Template, bool) {
	name := path.Join(at, load.TopologyFile)
	t := Template{Name: name, ID: name, Text: f.File(load.TopologyFile)}
	return t, t.Text != nil
}

// Coalesced is a chart as it is to be rendered. It shares nothing that templates can change.
type Coalesced struct {
	// Chart has the subcharts that are enabled, under their aliases.
	Chart    *chart.Chart
	Values   map[string]any
	Warnings []string

	version helm.Version
	// These are as in coalescer.
	switches [][]string
	off      []string
}

// Coalesce puts the user's values over the defaults, as `helm install` does. It does not change user.
func (d *Defaults) Coalesce(user map[string]any, compute Compute) (Coalesced, error) {
	if kind := d.root.Metadata.Type; kind != "" && kind != "application" {
		return Coalesced{}, fmt.Errorf("chart %s is a %s chart, which only other charts can use", d.root.Name(), kind)
	}
	root, err := d.instance(d.root, d.root.Name(), compute)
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
	return Coalesced{Chart: root, Values: values, Warnings: slices.Compact(c.warnings), version: d.version, switches: c.switches, off: c.off}, err
}

// instance returns a tree of charts for one render, since coalescing changes it. at is the path of names or
// aliases that leads to f.
func (d *Defaults) instance(f *load.Chart, at string, compute Compute) (*chart.Chart, error) {
	instance := *f.Chart
	instance.Values, instance.Metadata = d.byFolder[f], withOwnDependencies(f.Metadata)
	instance.Metadata.Name = path.Base(at)
	// sortAlpha sorts these in place.
	instance.Metadata.Keywords, instance.Metadata.Sources = slices.Clone(f.Metadata.Keywords), slices.Clone(f.Metadata.Sources)

	if t, found := chartTemplate(f, at); found {
		computed, err := compute.values(t, d.version)
		if err != nil {
			return nil, err
		}
		instance.Values = map[string]any{}
		Overlay(instance.Values, tree.Copy(d.byFolder[f]))
		Overlay(instance.Values, computed)
	}

	for _, subchart := range f.Subcharts {
		for _, name := range resolveAliases(subchart, instance.Metadata.Dependencies) {
			nested, err := d.instance(subchart, path.Join(at, name), compute)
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

// resolveAliases returns the names under which a subchart is needed. Aliases are otherwise made later, from
// one set of values, so where those are computed it is done here, and each alias draws its own.
func resolveAliases(subchart *load.Chart, dependencies []*chart.Dependency) (names []string) {
	computes := len(ChartTemplates(subchart)) > 0
	for _, d := range dependencies {
		if computes && d.Name == subchart.Name() && chartutil.IsCompatibleRange(d.Version, subchart.Metadata.Version) {
			d.Name = cmp.Or(d.Alias, d.Name)
			names = append(names, d.Name)
		}
	}
	if names == nil {
		return []string{subchart.Name()}
	}
	return names
}
