package load

import (
	"cmp"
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

// missingDependencies lists the dependencies in Chart.yaml that charts/ lacks. Like Helm, it compares only names.
func (c *Chart) missingDependencies() []*chart.Dependency {
	return slices.DeleteFunc(slices.Clone(c.Metadata.Dependencies), func(wanted *chart.Dependency) bool {
		return slices.ContainsFunc(c.Subcharts, func(subchart *Chart) bool { return subchart.Name() == wanted.Name })
	})
}

// addDependencies does in memory what `helm dependency build` does in the chart's directory.
func (l *chartLoader) addDependencies(ctx context.Context, c *Chart, missing []*chart.Dependency, parent remote.Reference, depth int) error {
	var added []remote.Reference
	for _, wanted := range missing {
		source, err := c.dependencySource(wanted, parent)
		if err != nil {
			return fmt.Errorf("dependency %s: %w", wanted.Name, err)
		}
		if slices.Contains(added, source) { // Several aliases share one copy.
			continue
		}
		subchart, err := l.load(ctx, source, depth+1)
		if err != nil {
			return fmt.Errorf("dependency %s: %w", wanted.Name, err)
		}
		c.Subcharts = append(c.Subcharts, subchart)
		added = append(added, source)
	}
	return nil
}

// fetchDependency accepts a range of versions only if a pin resolves it, or while pins are being recorded. Otherwise
// the same chart could render differently from one day to the next.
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

// dependencySource returns where to get a dependency. It does not pass on the parent's credentials, because Chart.yaml
// may name any host. The credentials that Helm has stored for that host still apply.
func (c *Chart) dependencySource(wanted *chart.Dependency, parent remote.Reference) (remote.Reference, error) {
	source := remote.Reference{Access: remote.Access{CAFile: parent.CAFile, PlainHTTP: parent.PlainHTTP}}
	if local, isLocal := strings.CutPrefix(wanted.Repository, "file://"); isLocal {
		source.Chart = localDependencyPath(parent.Chart, local)
		return source, nil
	}
	if wanted.Repository == "" {
		return source, errors.New("it is not in charts/, and Chart.yaml names no repository for it")
	}
	resolved := cmp.Or(c.lockedDependency(wanted), wanted)
	source.Chart, source.Repo, source.Version = resolved.Name, resolved.Repository, resolved.Version
	return source, nil
}

func localDependencyPath(parentDir, dependencyDir string) string {
	switch {
	case filepath.IsAbs(dependencyDir):
		return dependencyDir
	case filepath.IsAbs(parentDir):
		return filepath.Join(parentDir, dependencyDir)
	}
	// Without the leading dot, a missing directory could be mistaken for repo/name.
	return "./" + path.Join(filepath.ToSlash(parentDir), dependencyDir)
}

// lockedDependency returns the entry of Chart.lock that satisfies a dependency, or nil.
func (c *Chart) lockedDependency(wanted *chart.Dependency) *chart.Dependency {
	if c.Lock == nil {
		return nil
	}
	for _, locked := range c.Lock.Dependencies {
		if locked == nil || locked.Name != wanted.Name {
			continue
		}
		// Chart.lock has the URL where Chart.yaml has a name such as @stable.
		sameRepository := locked.Repository == wanted.Repository || !strings.Contains(wanted.Repository, "://")
		if sameRepository && (wanted.Version == "" || chartutil.IsCompatibleRange(wanted.Version, locked.Version)) {
			return locked
		}
	}
	return nil
}
