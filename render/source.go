package render

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/topoform/topoform/charts"
	"github.com/topoform/topoform/render/remote"
)

// Source says where a chart is.
type Source struct {
	// Chart is a folder, an archive, a URL, repo/name, oci://… or builtin:NAME.
	Chart string
	// Version is a version or a range. When empty, it is the newest that is not a pre-release.
	Version string
	// Repo is the URL of the repository in which Chart is a name.
	Repo string

	// These are for the chart's own repository or registry, and mean what Helm's flags mean.
	Username, Password        string
	CAFile, CertFile, KeyFile string
	InsecureSkipTLSVerify     bool
	PlainHTTP                 bool
}

func (s Source) reference() remote.Reference {
	return remote.Reference{Chart: s.Chart, Repo: s.Repo, Version: s.Version, Access: remote.Access{
		Username: s.Username, Password: s.Password, CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile,
		InsecureSkipTLSVerify: s.InsecureSkipTLSVerify, PlainHTTP: s.PlainHTTP,
	}}
}

// chartLoader loads one chart with its dependencies.
type chartLoader struct {
	used     allowance
	warnings []string
}

func (l *chartLoader) load(ctx context.Context, source Source, depth int) (*folder, error) {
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

func (l *chartLoader) read(ctx context.Context, source Source) (files []*loader.BufferedFile, isFolder bool, err error) {
	if name, isBuiltin := strings.CutPrefix(source.Chart, "builtin:"); isBuiltin {
		files, err = readBuiltin(name)
		return files, false, err
	}
	info, err := os.Stat(source.Chart)
	switch {
	case source.Repo != "", strings.Contains(source.Chart, "://"), errors.Is(err, fs.ErrNotExist):
		files, err = l.fetch(ctx, source)
	case err != nil:
	case info.IsDir():
		files, err = readDirectory(source.Chart, &l.used)
		isFolder = true
	case info.Size() > maxChartBytes:
		err = errChartTooLarge
	default:
		var archive []byte
		if archive, err = os.ReadFile(source.Chart); err == nil {
			files, err = l.used.unpack(archive)
		}
	}
	return files, isFolder, err
}

func (l *chartLoader) fetch(ctx context.Context, source Source) ([]*loader.BufferedFile, error) {
	isBare := source.Repo == "" && !strings.Contains(source.Chart, "://")
	if isBare && (strings.Count(source.Chart, "/") != 1 || filepath.IsAbs(source.Chart) || strings.HasPrefix(source.Chart, ".")) {
		return nil, fmt.Errorf("%w; give a folder, a .tgz, a URL, repo/name, oci://… or builtin:NAME", fs.ErrNotExist)
	}
	archive, err := remote.Fetch(ctx, source.reference())
	if isBare && errors.Is(err, remote.ErrNoRepository) {
		return nil, fmt.Errorf("there is no such folder or file, and %w", err)
	} else if err != nil {
		return nil, err
	}
	if archive.Warning != "" {
		l.warnings = append(l.warnings, archive.Warning)
	}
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
