package render

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/remote"
)

// missingDependencies goes by name alone, as Helm does.
func (f *folder) missingDependencies() []*chart.Dependency {
	return slices.DeleteFunc(slices.Clone(f.Metadata.Dependencies), func(wanted *chart.Dependency) bool {
		return slices.ContainsFunc(f.subcharts, func(subchart *folder) bool { return subchart.Name() == wanted.Name })
	})
}

// addDependencies does in memory what `helm dependency build` does in the chart's folder.
func (l *chartLoader) addDependencies(ctx context.Context, f *folder, missing []*chart.Dependency, parent Source, depth int) error {
	var added []Source
	for _, wanted := range missing {
		source, err := f.dependencySource(wanted, parent)
		if err == nil && !slices.Contains(added, source) {
			var subchart *folder
			subchart, err = l.load(ctx, source, depth+1)
			f.subcharts, added = append(f.subcharts, subchart), append(added, source)
		}
		if err != nil {
			return fmt.Errorf("dependency %s: %w", wanted.Name, err)
		}
	}
	return nil
}

// dependencySource passes on no credentials, which were not given for whatever host Chart.yaml names.
// Those that Helm has stored for that host are used.
func (f *folder) dependencySource(wanted *chart.Dependency, parent Source) (Source, error) {
	source := Source{Chart: wanted.Name, Repo: wanted.Repository, CAFile: parent.CAFile, PlainHTTP: parent.PlainHTTP}
	if path, isLocal := strings.CutPrefix(wanted.Repository, "file://"); isLocal {
		if source.Chart, source.Repo = path, ""; !filepath.IsAbs(path) {
			source.Chart = filepath.Join(parent.Chart, path)
		}
		var err error
		source.Chart, err = filepath.Abs(source.Chart)
		return source, err
	}
	if wanted.Repository == "" {
		return source, errors.New("it is not in charts/, and Chart.yaml names no repository for it")
	}
	if f.Lock != nil {
		for _, locked := range f.Lock.Dependencies {
			// The lock has the URL where Chart.yaml has a name such as @stable.
			sameRepository := locked != nil && (locked.Repository == wanted.Repository || !strings.Contains(wanted.Repository, "://"))
			if sameRepository && locked.Name == wanted.Name && (wanted.Version == "" || chartutil.IsCompatibleRange(wanted.Version, locked.Version)) {
				source.Repo, source.Version = locked.Repository, locked.Version
				return source, nil
			}
		}
	}
	if source.Version = wanted.Version; !remote.IsExact(wanted.Version) {
		return source, fmt.Errorf("it is not in charts/, and Chart.lock pins no version in %q; run `helm dependency update`", wanted.Version)
	}
	return source, nil
}
