package load

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/ignore"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/render/internal/limit"
)

// readChartDirectory returns the same files as Helm's loader, which cannot read a directory without also parsing it.
func readChartDirectory(fsys fs.FS, dir string, size *sizeCounter) ([]*loader.BufferedFile, error) {
	if _, err := fs.Stat(fsys, path.Join(dir, chartFile)); err != nil {
		return nil, fmt.Errorf("this directory is not a chart: %w", err)
	}
	return readDirectory(directoryWalk{fsys: fsys, dir: dir, size: size, isChart: true})
}

// readDirectory lists the files that .helmignore does not exclude, and then reads them in parallel.
func readDirectory(walk directoryWalk) ([]*loader.BufferedFile, error) {
	rules, err := readIgnoreRules(walk.fsys, walk.dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	walk.rules = rules

	if err := walk.list(""); err != nil {
		return nil, err
	}
	return walk.files, parallel.Each(walk.files, func(file *loader.BufferedFile) error {
		data, err := fs.ReadFile(walk.fsys, path.Join(walk.dir, file.Name))
		file.Data = bytes.TrimPrefix(data, []byte("\ufeff"))
		return err
	})
}

func readIgnoreRules(fsys fs.FS, dir string) (*ignore.Rules, error) {
	data, err := fs.ReadFile(fsys, path.Join(dir, ignore.HelmIgnore))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return ignore.Parse(bytes.NewReader(data))
}

type directoryWalk struct {
	fsys  fs.FS
	dir   string
	rules *ignore.Rules
	files []*loader.BufferedFile
	size  *sizeCounter
	// isChart is false for a directory of manifests, where a file of CRDs may be larger than Helm allows.
	isChart bool
}

// list adds the files below subdir. It follows symbolic links, as Helm does. A loop of links ends at the limit on
// files, if the operating system has not ended it before.
func (w *directoryWalk) list(subdir string) error {
	entries, err := fs.ReadDir(w.fsys, path.Join(w.dir, subdir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := w.visit(path.Join(subdir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (w *directoryWalk) visit(name string) error {
	info, err := fs.Stat(w.fsys, path.Join(w.dir, name))
	switch {
	case err != nil:
		return err
	case w.rules.Ignore(name, info), !w.isChart && isHiddenOrDocumentation(info):
		return nil
	case info.IsDir():
		if err := w.size.add(0); err != nil {
			return err
		}
		return w.list(name)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; remove it or list it in .helmignore", name)
	case w.isChart && info.Size() > loader.MaxDecompressedFileSize:
		return fmt.Errorf("%s is over Helm's limit of %d MiB for a file; list it in .helmignore", name, loader.MaxDecompressedFileSize/limit.Mebibyte)
	}
	w.files = append(w.files, &loader.BufferedFile{Name: name})
	return w.size.add(int(info.Size()))
}
