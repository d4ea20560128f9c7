// Package load reads a chart's files from a folder, an archive, a repository or a registry, with its subcharts
// and dependencies. It parses neither values nor templates.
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

// Chart reads a chart, and for a folder the dependencies that it lacks. Folders and archives are read from fsys.
func Chart(ctx context.Context, fsys fs.FS, source remote.Reference) (root *Folder, warnings []string, err error) {
	l := &chartLoader{fsys: fsys}
	root, err = l.load(ctx, source, 0)
	return root, l.warnings, err
}

// chartLoader loads one chart with its dependencies.
type chartLoader struct {
	fsys     fs.FS
	used     allowance
	warnings []string
}

func (l *chartLoader) load(ctx context.Context, source remote.Reference, depth int) (*Folder, error) {
	files, isFolder, err := l.read(ctx, source)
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

func (l *chartLoader) read(ctx context.Context, source remote.Reference) (files []*loader.BufferedFile, isFolder bool, err error) {
	if name, isBuiltin := strings.CutPrefix(source.Chart, "builtin:"); isBuiltin {
		files, err = readBuiltin(name)
		return files, false, err
	}
	local := path.Clean(filepath.ToSlash(source.Chart))
	info, err := fs.Stat(l.fsys, local)
	switch {
	case source.Repo != "", strings.Contains(source.Chart, "://"), errors.Is(err, fs.ErrNotExist):
		files, err = l.fetch(ctx, source)
	case err != nil:
	case info.IsDir():
		files, err = readDirectory(l.fsys, local, &l.used)
		isFolder = true
	case info.Size() > limit.ChartBytes:
		err = limit.ErrChartBytes
	default:
		var archive []byte
		if archive, err = fs.ReadFile(l.fsys, local); err == nil {
			files, err = l.used.unpack(archive)
		}
	}
	return files, isFolder, err
}

func (l *chartLoader) fetch(ctx context.Context, source remote.Reference) ([]*loader.BufferedFile, error) {
	isBare := source.Repo == "" && !strings.Contains(source.Chart, "://")
	if isBare && (strings.Count(source.Chart, "/") != 1 || filepath.IsAbs(source.Chart) || strings.HasPrefix(source.Chart, ".")) {
		return nil, fmt.Errorf("%w; give a folder, a .tgz, a URL, repo/name, oci://… or builtin:NAME", fs.ErrNotExist)
	}
	archive, err := remote.Fetch(ctx, source)
	if isBare && errors.Is(err, remote.ErrNoRepository) {
		return nil, fmt.Errorf("there is no such folder or file, and %w", err)
	} else if err != nil {
		return nil, err
	}
	l.warnings = append(l.warnings, archive.Warnings...)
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
