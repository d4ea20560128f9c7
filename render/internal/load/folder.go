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

// The files from which a chart's default values come.
const (
	ValuesFile   = "values.yaml"
	TopologyFile = "topology.yaml.gotmpl"
)

// Folder is one chart in a tree of subcharts. Renders share it and never change it.
type Folder struct {
	// Chart has no subcharts, and no values: how those are read depends on the version of Helm.
	*chart.Chart
	Subcharts []*Folder
	// Manifests is nil for a real chart.
	Manifests *Manifests

	files []*loader.BufferedFile
}

func newFolder(files []*loader.BufferedFile, depth int, used *allowance) (*Folder, error) {
	if depth > limit.ChartNesting {
		return nil, limit.ErrChartNesting
	}
	f := &Folder{}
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
	isValues := func(file *loader.BufferedFile) bool { return file.Name == ValuesFile }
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

func (f *Folder) addSubchart(name string, files []*loader.BufferedFile, depth int, used *allowance) (err error) {
	if path.Ext(name) == ".tgz" {
		if files, err = used.unpack(files[0].Data); err != nil {
			return err
		}
	}
	subchart, err := newFolder(files, depth+1, used)
	f.Subcharts = append(f.Subcharts, subchart)
	return err
}

// All visits f and every subchart below it.
func (f *Folder) All(yield func(*Folder) bool) {
	if !yield(f) {
		return
	}
	for _, subchart := range f.Subcharts {
		for nested := range subchart.All {
			if !yield(nested) {
				return
			}
		}
	}
}

// File returns the content of one of the chart's own files, or nil. Among manifests no name is special.
func (f *Folder) File(name string) []byte {
	if f.Manifests != nil {
		return nil
	}
	for _, file := range slices.Backward(f.files) {
		if file.Name == name {
			return file.Data
		}
	}
	return nil
}

// Digest changes whenever any file of the chart or of its subcharts does.
func (f *Folder) Digest() string {
	hash := sha256.New()
	for folder := range f.All {
		fmt.Fprintln(hash, len(folder.files), len(folder.Subcharts))
		for _, file := range folder.files {
			fmt.Fprintf(hash, "%q %d\n", file.Name, len(file.Data))
			hash.Write(file.Data)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}
