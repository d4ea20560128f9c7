// Package load reads a chart's files from a folder, an archive, a repository or a registry, with its subcharts
// and dependencies. A folder of manifests or a kustomization stands in for a chart. It parses neither values
// nor templates.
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
	// FS has the folders and archives.
	FS fs.FS
	// Fetch gets what a server has.
	Fetch func(context.Context, remote.Reference) (remote.Archive, error)
	// Pins fix the dependencies that a folder lacks. It may be nil.
	Pins *remote.Pins
}

// Result is a chart, and where it came from.
type Result struct {
	Root *Folder
	// Paths are the folders and files that were read.
	Paths    []string
	Warnings []string
}

// Chart reads a chart, and for a folder the dependencies that it lacks.
func Chart(ctx context.Context, source remote.Reference, options Options) (Result, error) {
	l := &chartLoader{Options: options}
	root, err := l.load(ctx, source, 0)
	l.result.Root = root
	return l.result, err
}

// chartLoader loads one chart with its dependencies.
type chartLoader struct {
	Options
	used   allowance
	result Result
}

func (l *chartLoader) load(ctx context.Context, source remote.Reference, depth int) (*Folder, error) {
	local := path.Clean(filepath.ToSlash(source.Chart))
	if depth == 0 && source.Repo == "" && l.lacksChartFile(local) {
		f, paths, err := readManifests(l.FS, local, &l.used)
		l.result.Paths = paths
		return f, err
	}
	files, isFolder, err := l.read(ctx, source, local, depth)
	if err != nil {
		return nil, err
	}
	f, err := newFolder(files, depth, &l.used)
	if err != nil {
		return nil, err
	}
	missing := f.missingDependencies()
	// A packaged chart is someone else's, and does not get to name servers or folders to read from.
	if !isFolder && depth == 0 && len(missing) > 0 {
		return nil, fmt.Errorf("it was packaged without its dependency %s", missing[0].Name)
	} else if isFolder {
		err = l.addDependencies(ctx, f, missing, source, depth)
	}
	return f, err
}

// lacksChartFile goes by the folder's listing, so that a link to nowhere is a chart's error.
func (l *chartLoader) lacksChartFile(dir string) bool {
	if info, err := fs.Stat(l.FS, dir); err != nil || !info.IsDir() {
		return false
	}
	entries, err := fs.ReadDir(l.FS, dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == chartFile })
}

func (l *chartLoader) read(ctx context.Context, source remote.Reference, local string, depth int) (files []*loader.BufferedFile, isFolder bool, err error) {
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
	case info.IsDir():
		files, err = readChartDirectory(l.FS, local, &l.used)
		isFolder = true
	case info.Size() > limit.ChartBytes:
		err = limit.ErrChartBytes
	default:
		var archive []byte
		if archive, err = fs.ReadFile(l.FS, local); err == nil {
			files, err = l.used.unpack(archive)
		}
	}
	l.result.Paths = append(l.result.Paths, local)
	return files, isFolder, err
}

func (l *chartLoader) fetch(ctx context.Context, source remote.Reference, depth int) ([]*loader.BufferedFile, error) {
	isBare := source.Repo == "" && !strings.Contains(source.Chart, "://")
	if isBare && !source.IsRemote() {
		return nil, fmt.Errorf("%w; give a folder, a .tgz, a URL, repo/name, oci://… or builtin:NAME", fs.ErrNotExist)
	}
	fetch := l.Fetch
	if depth > 0 {
		fetch = l.fetchDependency
	}
	archive, err := fetch(ctx, source)
	if isBare && errors.Is(err, remote.ErrNoRepository) {
		return nil, fmt.Errorf("there is no such folder or file, and %w", err)
	} else if err != nil {
		return nil, err
	}
	l.result.Warnings = append(l.result.Warnings, archive.Warnings...)
	return l.used.unpack(archive.Data)
}

func readBuiltin(name string) ([]*loader.BufferedFile, error) {
	embedded, err := charts.Files(name)
	var files []*loader.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(embedded)) {
		files = append(files, &loader.BufferedFile{Name: name, Data: embedded[name]})
	}
	return files, err
}
