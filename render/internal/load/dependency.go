package load

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/remote"
)

// missingDependencies goes by name alone, as Helm does.
func (f *Folder) missingDependencies() []*chart.Dependency {
	return slices.DeleteFunc(slices.Clone(f.Metadata.Dependencies), func(wanted *chart.Dependency) bool {
		return slices.ContainsFunc(f.Subcharts, func(subchart *Folder) bool { return subchart.Name() == wanted.Name })
	})
}

// addDependencies does in memory what `helm dependency build` does in the chart's folder.
func (l *chartLoader) addDependencies(ctx context.Context, f *Folder, missing []*chart.Dependency, parent remote.Reference, depth int) error {
	var added []remote.Reference
	for _, wanted := range missing {
		source, err := f.dependencySource(wanted, parent)
		if err == nil && !slices.Contains(added, source) {
			var subchart *Folder
			subchart, err = l.load(ctx, source, depth+1)
			f.Subcharts, added = append(f.Subcharts, subchart), append(added, source)
		}
		if err != nil {
			return fmt.Errorf("dependency %s: %w", wanted.Name, err)
		}
	}
	return nil
}

// fetchDependency takes a range of versions only where a pin settles it, or is being made.
func (l *chartLoader) fetchDependency(ctx context.Context, source remote.Reference) (remote.Archive, error) {
	if l.Pins == nil {
		if !remote.IsExact(source.Version) {
			return remote.Archive{}, fmt.Errorf("it is not in charts/, and Chart.lock pins no version in %q; "+
				"run `helm dependency update`, or for a release file `topoform lock`", source.Version)
		}
		return l.Fetch(ctx, source)
	}
	pinned := source
	if i := slices.IndexFunc(l.Pins.List, func(pin remote.Pin) bool { return pin.Fits(source) }); i >= 0 {
		pinned = source.At(l.Pins.List[i])
	} else if l.Pins.Record == nil {
		return remote.Archive{}, fmt.Errorf("topoform.lock has no pin for its version %q; run `topoform lock`", source.Version)
	}
	archive, err := l.Fetch(ctx, pinned)
	if err == nil && l.Pins.Record != nil {
		l.Pins.Record(source.Pin(archive), archive)
	}
	return archive, err
}

// dependencySource passes on no credentials, which were not given for whatever host Chart.yaml names.
// Those that Helm has stored for that host are used.
func (f *Folder) dependencySource(wanted *chart.Dependency, parent remote.Reference) (remote.Reference, error) {
	source := remote.Reference{Chart: wanted.Name, Repo: wanted.Repository, Access: remote.Access{CAFile: parent.CAFile, PlainHTTP: parent.PlainHTTP}}
	if local, isLocal := strings.CutPrefix(wanted.Repository, "file://"); isLocal {
		source.Chart, source.Repo = local, ""
		if !filepath.IsAbs(local) {
			// With the dot, a folder that is missing cannot pass for repo/name.
			source.Chart = "./" + path.Join(filepath.ToSlash(parent.Chart), local)
			if filepath.IsAbs(parent.Chart) {
				source.Chart = filepath.Join(parent.Chart, local)
			}
		}
		return source, nil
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
	source.Version = wanted.Version
	return source, nil
}
