package engine

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/helm"
)

// Globals are the parts of a template's root context that do not come from the chart's own files.
type Globals struct {
	Release map[string]any
	// Capabilities comes from [NewCapabilities].
	Capabilities any
	// Values are coalesced, with each subchart's under its name.
	Values chartutil.Values
	// ManifestContext holds .Topology and .Environment for a directory of manifests. It is nil for a chart.
	ManifestContext map[string]any
}

// rootContextKeys is the number of keys in $: the six that newContext sets, and Template.
const rootContextKeys = 7

// file is a template file and its root context. All files of one chart share one context, as in Helm.
type file struct {
	path, basePath string
	// source is nil for a template of computed values, which has text instead.
	source  *chart.File
	text    string
	context chartutil.Values
}

func (f *file) setTemplateInfo() {
	f.context["Template"] = chartutil.Values{"Name": f.path, "BasePath": f.basePath}
}

func isPartial(name string) bool { return strings.HasPrefix(path.Base(name), "_") }

// chartFiles lists the templates of a chart and its subcharts in Helm's order. The deepest come first, so that a
// parent's named templates replace those of its subcharts.
func chartFiles(root *chart.Chart, globals Globals, version helm.Version) []*file {
	byPath := map[string]*file{}
	var visit func(c *chart.Chart, values chartutil.Values) map[string]any
	visit = func(c *chart.Chart, values chartutil.Values) map[string]any {
		subcharts := map[string]any{}
		for _, subchart := range c.Dependencies() {
			nested, err := values.Table(subchart.Name())
			if err != nil {
				nested = chartutil.Values{}
			}
			subcharts[subchart.Name()] = visit(subchart, nested)
		}
		context := newContext(c, globals, values, subcharts, version)
		dir := c.ChartFullPath()
		isLibrary := strings.EqualFold(c.Metadata.Type, "library")
		basePath := dir + "/templates"
		if globals.ManifestContext != nil {
			basePath = dir
		}
		for _, t := range c.Templates {
			if !isLibrary || isPartial(t.Name) {
				name := path.Join(dir, t.Name)
				byPath[name] = &file{path: name, source: t, basePath: basePath, context: context}
			}
		}
		return context
	}
	visit(root, globals.Values)
	return slices.SortedFunc(maps.Values(byPath), func(a, b *file) int {
		return cmp.Or(strings.Count(b.path, "/")-strings.Count(a.path, "/"), strings.Compare(b.path, a.path))
	})
}

func newContext(c *chart.Chart, globals Globals, values chartutil.Values, subcharts map[string]any, version helm.Version) map[string]any {
	context := map[string]any{"Chart": metadata(c, version), "Release": globals.Release, "Capabilities": globals.Capabilities, "Values": values}
	if globals.ManifestContext == nil {
		context["Files"] = newFiles(c.Files)
		context["Subcharts"] = subcharts
	} else {
		context["Topology"] = globals.ManifestContext["Topology"]
		context["Environment"] = globals.ManifestContext["Environment"]
	}
	return context
}

// metadata returns .Chart. It is a struct in Helm 3. In Helm 4 it is a map, whose keys are the names of that struct's
// fields.
func metadata(c *chart.Chart, version helm.Version) any {
	if version == helm.V4 {
		fields := structToMap(reflect.ValueOf(c.Metadata)).(map[string]any)
		fields["IsRoot"] = c.IsRoot()
		return fields
	}
	return struct {
		chart.Metadata
		IsRoot bool
	}{*c.Metadata, c.IsRoot()}
}

func structToMap(value reflect.Value) any {
	switch value.Kind() {
	case reflect.Pointer:
		fields := map[string]any{}
		for field, content := range value.Elem().Fields() {
			fields[field.Name] = structToMap(content)
		}
		return fields
	case reflect.Slice:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = structToMap(value.Index(i))
		}
		return items
	default:
		return value.Interface()
	}
}
