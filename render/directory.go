package render

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/ignore"

	"github.com/topoform/topoform/internal/parallel"
)

// readDirectory returns the files that Helm's loader would, which offers no way to read without parsing.
func readDirectory(dir string, used *allowance) ([]*loader.BufferedFile, error) {
	rules, err := ignore.ParseFile(filepath.Join(dir, ignore.HelmIgnore))
	if errors.Is(err, fs.ErrNotExist) {
		rules = ignore.Empty()
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	if _, err := os.Stat(filepath.Join(dir, chartFile)); err != nil {
		return nil, fmt.Errorf("this folder is not a chart: %w", err)
	}

	walk := directoryWalk{dir: dir, rules: rules, used: used}
	if err := walk.list(""); err != nil {
		return nil, err
	}
	return walk.files, parallel.Each(walk.files, func(file *loader.BufferedFile) error {
		data, err := os.ReadFile(filepath.Join(dir, file.Name))
		file.Data = bytes.TrimPrefix(data, []byte("\ufeff"))
		return err
	})
}

type directoryWalk struct {
	dir   string
	rules *ignore.Rules
	files []*loader.BufferedFile
	used  *allowance
}

// list follows symbolic links, as Helm does. The limit on files ends a loop of them, if the system has not.
func (w *directoryWalk) list(folder string) error {
	entries, err := os.ReadDir(filepath.Join(w.dir, folder))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		info, err := os.Stat(filepath.Join(w.dir, name))
		switch {
		case err != nil:
		case w.rules.Ignore(name, info):
		case info.IsDir():
			if err = w.used.add(0); err == nil {
				err = w.list(name)
			}
		case !info.Mode().IsRegular():
			err = fmt.Errorf("%s is not a regular file; remove it or list it in .helmignore", name)
		case info.Size() > loader.MaxDecompressedFileSize:
			err = fmt.Errorf("%s is over Helm's limit of %d MiB for a file; list it in .helmignore", name, loader.MaxDecompressedFileSize/mebibyte)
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
