// Package load reads a chart's files from a directory, an archive, a repository or a registry, together with its
// subcharts and dependencies. A directory of manifests or a kustomization is loaded as a chart too.
//
// Start at [Load], which returns a tree of [Chart] values. It parses neither values nor templates, so a release that is
// unchanged costs only the reading.
package load

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/topoform/topoform/charts"
	"github.com/topoform/topoform/render/internal/limit"
	"github.com/topoform/topoform/render/remote"
)

// Options say where a chart's parts come from.
type Options struct {
	// FS holds local directories and archives.
	FS fs.FS
	// Fetch downloads a remote chart.
	Fetch func(context.Context, remote.Reference) (remote.Archive, error)
	// Pins, if not nil, fix the versions of the dependencies that a directory lacks.
	Pins *remote.Pins
}

// Result is a chart, and where it came from.
type Result struct {
	Root *Chart
	// Paths are the directories and files that were read.
	Paths    []string
	Warnings []string
}

// Load reads a chart. For a directory, it also gets the dependencies that charts/ lacks.
func Load(ctx context.Context, source remote.Reference, options Options) (Result, error) {
	l := &chartLoader{Options: options}
	root, err := l.load(ctx, source, 0)
	l.result.Root = root
	return l.result, err
}

// chartLoader loads one chart with its dependencies.
type chartLoader struct {
	Options
	size   sizeCounter
	result Result
}

func (l *chartLoader) load(ctx context.Context, source remote.Reference, depth int) (*Chart, error) {
	local := path.Clean(filepath.ToSlash(source.Chart))
	if depth == 0 && source.Repo == "" && l.isManifestDirectory(local) {
		c, paths, err := readManifests(l.FS, local, &l.size)
		l.result.Paths = paths
		return c, err
	}
	files, isDirectory, err := l.read(ctx, source, local, depth)
	if err != nil {
		return nil, err
	}
	c, err := newChart(files, depth, &l.size)
	if err != nil {
		return nil, err
	}
	missing := c.missingDependencies()
	if isDirectory {
		return c, l.addDependencies(ctx, c, missing, source, depth)
	}
	// A packaged chart may come from a stranger, so it must not choose further servers or directories to read from.
	if depth == 0 && len(missing) > 0 {
		return nil, fmt.Errorf("it was packaged without its dependency %s", missing[0].Name)
	}
	return c, nil
}

// isManifestDirectory reports whether dir is a directory with no Chart.yaml. It looks at the listing, so that a
// Chart.yaml which is a broken link is reported as a broken chart.
func (l *chartLoader) isManifestDirectory(dir string) bool {
	if info, err := fs.Stat(l.FS, dir); err != nil || !info.IsDir() {
		return false
	}
	entries, err := fs.ReadDir(l.FS, dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == chartFile })
}

func (l *chartLoader) read(ctx context.Context, source remote.Reference, local string, depth int) (files []*loader.BufferedFile, isDirectory bool, err error) {
	if name, isBuiltin := strings.CutPrefix(source.Chart, "builtin:"); isBuiltin {
		files, err = readBuiltin(name)
		return files, false, err
	}
	info, err := fs.Stat(l.FS, local)
	switch {
	case source.Repo != "", source.Digest != "", strings.Contains(source.Chart, "://"), errors.Is(err, fs.ErrNotExist):
		files, err = l.fetch(ctx, source, depth)
		return files, false, err
	case err != nil:
		return nil, false, err
	case info.IsDir():
		files, err = readChartDirectory(l.FS, local, &l.size)
	default:
		files, err = l.readArchive(local, info)
	}
	l.result.Paths = append(l.result.Paths, local)
	return files, info.IsDir(), err
}

func (l *chartLoader) readArchive(name string, info fs.FileInfo) ([]*loader.BufferedFile, error) {
	if info.Size() > limit.ChartBytes {
		return nil, limit.ErrChartBytes
	}
	archive, err := fs.ReadFile(l.FS, name)
	if err != nil {
		return nil, err
	}
	return l.size.unpack(archive)
}

func (l *chartLoader) fetch(ctx context.Context, source remote.Reference, depth int) ([]*loader.BufferedFile, error) {
	isBareName := source.Repo == "" && !strings.Contains(source.Chart, "://")
	if isBareName && !source.IsRemote() {
		return nil, fmt.Errorf("%w; give a directory, a .tgz, a URL, repo/name, oci://… or builtin:NAME", fs.ErrNotExist)
	}
	fetch := l.Fetch
	if depth > 0 {
		fetch = l.fetchDependency
	}
	archive, err := fetch(ctx, source)
	if isBareName && errors.Is(err, remote.ErrNoRepository) {
		return nil, fmt.Errorf("there is no such directory or file, and %w", err)
	} else if err != nil {
		return nil, err
	}
	l.result.Warnings = append(l.result.Warnings, archive.Warnings...)
	return l.size.unpack(archive.Data)
}

func readBuiltin(name string) ([]*loader.BufferedFile, error) {
	embedded, err := charts.Files(name)
	var files []*loader.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(embedded)) {
		files = append(files, &loader.BufferedFile{Name: name, Data: embedded[name]})
	}
	return files, err
}
