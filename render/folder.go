package render

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/topoform/topoform/internal/parallel"
)

const (
	chartFile    = "Chart.yaml"
	valuesFile   = "values.yaml"
	topologyFile = "topology.yaml.gotmpl"
)

// folder is one chart in a tree of subcharts. Renders share it and never change it.
type folder struct {
	// Chart has no subcharts, and no values before parse.
	*chart.Chart

	files     []*loader.BufferedFile
	subcharts []*folder
}

func newFolder(files []*loader.BufferedFile, depth int, used *allowance) (*folder, error) {
	if depth > maxChartNesting {
		return nil, errTooNested
	}
	f := &folder{}
	nested := map[string][]*loader.BufferedFile{}
	for _, file := range files {
		if inCharts, found := strings.CutPrefix(file.Name, "charts/"); found && path.Ext(file.Name) != ".prov" {
			subchart, name, _ := strings.Cut(inCharts, "/")
			nested[subchart] = append(nested[subchart], &loader.BufferedFile{Name: name, Data: file.Data})
		} else {
			f.files = append(f.files, file)
		}
	}

	var err error
	isValues := func(file *loader.BufferedFile) bool { return file.Name == valuesFile }
	if f.Chart, err = loader.LoadFiles(slices.DeleteFunc(slices.Clone(f.files), isValues)); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(nested)) {
		if strings.IndexAny(name, "_.") == 0 {
			continue
		}
		if err := f.addSubchart(name, nested[name], depth, used); err != nil {
			return nil, fmt.Errorf("charts/%s: %w", name, err)
		}
	}
	return f, nil
}

func (f *folder) addSubchart(name string, files []*loader.BufferedFile, depth int, used *allowance) (err error) {
	if path.Ext(name) == ".tgz" {
		if files, err = used.unpack(files[0].Data); err != nil {
			return err
		}
	}
	subchart, err := newFolder(files, depth+1, used)
	f.subcharts = append(f.subcharts, subchart)
	return err
}

// all visits f and every subchart below it.
func (f *folder) all(yield func(*folder) bool) {
	if !yield(f) {
		return
	}
	for _, subchart := range f.subcharts {
		for nested := range subchart.all {
			if !yield(nested) {
				return
			}
		}
	}
}

// file returns the content of one of the chart's own files, or nil.
func (f *folder) file(name string) []byte {
	for _, file := range slices.Backward(f.files) {
		if file.Name == name {
			return file.Data
		}
	}
	return nil
}

// parse reads every values.yaml in the tree.
func (f *folder) parse() error {
	return parallel.Each(slices.Collect(f.all), func(f *folder) (err error) {
		f.Values, err = parseValues(path.Join(f.Name(), valuesFile), f.file(valuesFile))
		return err
	})
}
