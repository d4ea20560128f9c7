package gitops

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/release"
)

// header marks a file as ours to replace and to remove.
const header = "# Rendered by topoform render --gitops. Do not edit."

// Text returns the file's content.
func (f File) Text() ([]byte, error) {
	text := []byte(header + "\n")
	for _, object := range f.Objects {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.ID(), err)
		}
		text = append(append(text, "---\n"...), document...)
	}
	return text, nil
}

// Write puts the files into dir, and returns the paths of those that have changed. It replaces no file but its own.
func Write(dir string, files []File) (written []string, err error) {
	changed := map[string][]byte{}
	for _, file := range files {
		path := filepath.Join(dir, filepath.FromSlash(file.Path))
		text, err := file.Text()
		if err != nil {
			return nil, err
		}
		old, err := os.ReadFile(path)
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case err == nil && !bytes.Contains(old, []byte(header)):
			return nil, fmt.Errorf("%s is in the way, and topoform has not written it; move it", path)
		case !bytes.Equal(old, text):
			written, changed[path] = append(written, path), text
		}
	}
	for _, path := range written {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, changed[path], 0o666); err != nil {
			return nil, err
		}
	}
	return written, nil
}

// RemoveOthers removes from dir what an earlier run wrote for releases that are not among these, so that the sync prunes them.
func RemoveOthers(dir string, all []release.Spec) (removed []string, err error) {
	names, err := fs.Glob(os.DirFS(dir), "*/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if slices.ContainsFunc(all, func(spec release.Spec) bool { return name == Path(spec) || name == namespacePath(spec.Namespace) }) {
			continue
		}
		path := filepath.Join(dir, filepath.FromSlash(name))
		if text, _ := os.ReadFile(path); !bytes.Contains(text, []byte(header)) {
			continue
		}
		if err := os.Remove(path); err != nil {
			return removed, err
		}
		removed = append(removed, path)
	}
	return removed, nil
}
