package load

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/topoform/topoform/render/internal/limit"
)

const chartFile = "Chart.yaml"

// A chart's default values come from these files.
const (
	ValuesFile   = "values.yaml"
	TopologyFile = "topology.yaml.gotmpl"
)

// Chart is one chart in a tree of subcharts. Renders share it and never change it.
type Chart struct {
	// The embedded chart has no subcharts and no values. Those are filled in for each render, since how they are read
	// depends on the version of Helm.
	*chart.Chart
	Subcharts []*Chart
	// Manifests is set if this is a directory of manifests or a kustomization, and not a Helm chart.
	Manifests *Manifests

	files []*loader.BufferedFile
}

// newChart builds a chart and its subcharts from a flat list of files. depth is how many charts enclose it.
func newChart(files []*loader.BufferedFile, depth int, size *sizeCounter) (*Chart, error) {
	if depth > limit.ChartNesting {
		return nil, limit.ErrChartNesting
	}
	own, bySubchart := groupBySubchart(files)
	// Helm's loader would parse values.yaml. That is left to a render, which an unchanged release never needs.
	withoutValues := slices.DeleteFunc(slices.Clone(own), func(file *loader.BufferedFile) bool { return file.Name == ValuesFile })
	loaded, err := loader.LoadFiles(withoutValues)
	if err != nil {
		return nil, err
	}
	c := &Chart{Chart: loaded, files: own}
	for _, name := range slices.Sorted(maps.Keys(bySubchart)) {
		if strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") {
			continue
		}
		subchart, err := newSubchart(name, bySubchart[name], depth+1, size)
		if err != nil {
			return nil, fmt.Errorf("charts/%s: %w", name, err)
		}
		c.Subcharts = append(c.Subcharts, subchart)
	}
	return c, nil
}

// groupBySubchart separates a chart's own files from those under charts/, which it keys by their directory or archive.
func groupBySubchart(files []*loader.BufferedFile) (own []*loader.BufferedFile, bySubchart map[string][]*loader.BufferedFile) {
	bySubchart = map[string][]*loader.BufferedFile{}
	for _, file := range files {
		if inCharts, found := strings.CutPrefix(file.Name, "charts/"); found && path.Ext(file.Name) != ".prov" {
			subchart, name, _ := strings.Cut(inCharts, "/")
			bySubchart[subchart] = append(bySubchart[subchart], &loader.BufferedFile{Name: name, Data: file.Data})
		} else {
			own = append(own, file)
		}
	}
	return own, bySubchart
}

func newSubchart(name string, files []*loader.BufferedFile, depth int, size *sizeCounter) (*Chart, error) {
	if path.Ext(name) != ".tgz" {
		return newChart(files, depth, size)
	}
	unpacked, err := size.unpack(files[0].Data)
	if err != nil {
		return nil, err
	}
	return newChart(unpacked, depth, size)
}

// All visits the chart and every subchart below it.
func (c *Chart) All(yield func(*Chart) bool) {
	if !yield(c) {
		return
	}
	for _, subchart := range c.Subcharts {
		for nested := range subchart.All {
			if !yield(nested) {
				return
			}
		}
	}
}

// File returns the content of one of the chart's own files, or nil. For manifests it always returns nil, because a name
// such as values.yaml has no special meaning there.
func (c *Chart) File(name string) []byte {
	if c.Manifests != nil {
		return nil
	}
	for _, file := range slices.Backward(c.files) {
		if file.Name == name {
			return file.Data
		}
	}
	return nil
}

// Digest changes whenever any file of the chart or of its subcharts does.
func (c *Chart) Digest() string {
	hash := sha256.New()
	for current := range c.All {
		fmt.Fprintln(hash, len(current.files), len(current.Subcharts))
		for _, file := range current.files {
			fmt.Fprintf(hash, "%q %d\n", file.Name, len(file.Data))
			hash.Write(file.Data)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}
