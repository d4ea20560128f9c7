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

// readChartDirectory returns the files that Helm's loader would, which offers no way to read without parsing.
func readChartDirectory(fsys fs.FS, dir string, used *allowance) ([]*loader.BufferedFile, error) {
	if _, err := fs.Stat(fsys, path.Join(dir, chartFile)); err != nil {
		return nil, fmt.Errorf("this folder is not a chart: %w", err)
	}
	return readDirectory(directoryWalk{fsys: fsys, dir: dir, used: used, isChart: true})
}

// readDirectory leaves out what .helmignore lists.
func readDirectory(walk directoryWalk) (_ []*loader.BufferedFile, err error) {
	if walk.rules, err = readIgnoreRules(walk.fsys, walk.dir); err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	walk.rules.AddDefaults()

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
	used  *allowance
	// isChart is false for a folder of manifests, where one file of CRDs may be larger than Helm allows.
	isChart bool
}

// list follows symbolic links, as Helm does. The limit on files ends a loop of them, if the system has not.
func (w *directoryWalk) list(folder string) error {
	entries, err := fs.ReadDir(w.fsys, path.Join(w.dir, folder))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		info, err := fs.Stat(w.fsys, path.Join(w.dir, name))
		switch {
		case err != nil:
		case w.rules.Ignore(name, info), !w.isChart && isHiddenOrProse(info):
		case info.IsDir():
			if err = w.used.add(0); err == nil {
				err = w.list(name)
			}
		case !info.Mode().IsRegular():
			err = fmt.Errorf("%s is not a regular file; remove it or list it in .helmignore", name)
		case w.isChart && info.Size() > loader.MaxDecompressedFileSize:
			err = fmt.Errorf("%s is over Helm's limit of %d MiB for a file; list it in .helmignore", name, loader.MaxDecompressedFileSize/limit.Mebibyte)
		default:
			w.files = append(w.files, &loader.BufferedFile{Name: name})
			err = w.used.add(int(info.Size()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
