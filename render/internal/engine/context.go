package engine

import (
	"bytes"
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

// Globals are the parts of a template's dot that do not come from the chart's own files.
type Globals struct {
	Release map[string]any
	// Capabilities comes from [NewCapabilities].
	Capabilities any
	// Values are coalesced, with each subchart's under its name.
	Values chartutil.Values
	// Surroundings are .Topology and .Environment, for templates among manifests. A chart's have neither.
	Surroundings map[string]any
}

// contextKeys counts the keys of a file's dot: the six of newContext, and Template.
const contextKeys = 7

// file is a template file, with the dot that it is run on. The files of one chart share their dot.
type file struct {
	path, basePath string
	// source is nil for a template of values, which has a text instead.
	source  *chart.File
	text    string
	context chartutil.Values
}

// mayDefine reports whether the file may hold a define or a block action.
func (f *file) mayDefine() bool {
	return f.source == nil || bytes.Contains(f.source.Data, []byte("define")) || bytes.Contains(f.source.Data, []byte("block"))
}

func (f *file) enterContext() {
	f.context["Template"] = chartutil.Values{"Name": f.path, "BasePath": f.basePath}
}

func isPartial(name string) bool { return strings.HasPrefix(path.Base(name), "_") }

// chartFiles lists the templates of a tree of charts in Helm's order: the deepest first, so that a parent's
// named templates replace those of its subcharts.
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
		folder, isLibrary := c.ChartFullPath(), strings.EqualFold(c.Metadata.Type, "library")
		basePath := folder + "/templates"
		if globals.Surroundings != nil {
			basePath = folder
		}
		for _, t := range c.Templates {
			if !isLibrary || isPartial(t.Name) {
				name := path.Join(folder, t.Name)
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
	if globals.Surroundings == nil {
		context["Files"], context["Subcharts"] = newFiles(c.Files), subcharts
	} else {
		context["Topology"], context["Environment"] = globals.Surroundings["Topology"], globals.Surroundings["Environment"]
	}
	return context
}

// metadata returns .Chart: a struct in Helm 3, and in Helm 4 a map with the names of its fields as keys.
func metadata(c *chart.Chart, version helm.Version) any {
	if version == helm.V4 {
		fields := byFieldName(reflect.ValueOf(c.Metadata)).(map[string]any)
		fields["IsRoot"] = c.IsRoot()
		return fields
	}
	return struct {
		chart.Metadata
		IsRoot bool
	}{*c.Metadata, c.IsRoot()}
}

func byFieldName(value reflect.Value) any {
	switch value.Kind() {
	case reflect.Pointer:
		fields := map[string]any{}
		for field, content := range value.Elem().Fields() {
			fields[field.Name] = byFieldName(content)
		}
		return fields
	case reflect.Slice:
		items := make([]any, value.Len())
		for i := range items {
			items[i] = byFieldName(value.Index(i))
		}
		return items
	default:
		return value.Interface()
	}
}
