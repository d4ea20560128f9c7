package gitops

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/files"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/release"
)

// Each file starts with header, which marks it as written by topoform. The next line names its owner: the only release
// file that may replace or remove it.
const (
	header      = "# Rendered by topoform render --gitops. Do not edit.\n"
	ownerPrefix = "# Release file: "
)

// Directory holds the files of one environment. Several release files may share it.
type Directory struct {
	path string
	// owner is the path from the directory to the release file, or the address of a bundle. It is empty for a release
	// that is given as NAME CHART.
	owner string
}

// NewDirectory returns the directory at path, for the files of one release file. For a bundle, pass its address without
// the tag.
func NewDirectory(path, releaseFile string) (Directory, error) {
	if releaseFile == "" || strings.Contains(releaseFile, "://") {
		return Directory{path, releaseFile}, nil
	}
	owner, err := files.RelativePath(path, releaseFile)
	return Directory{path, owner}, err
}

func (d Directory) localPath(name string) string {
	return filepath.Join(d.path, filepath.FromSlash(name))
}

// storedFile is the content of a file on disk.
type storedFile struct{ owner, documents string }

func (s storedFile) text() []byte {
	if s.owner == "" {
		return []byte(header + s.documents)
	}
	return []byte(header + ownerPrefix + s.owner + "\n" + s.documents)
}

// read accepts Windows line endings, which a checkout may have given the file.
func (d Directory) read(name string) (storedFile, error) {
	data, err := text.ReadFile(d.localPath(name))
	if err != nil {
		return storedFile{}, err
	}
	_, rest, hasHeader := strings.Cut(string(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))), header)
	if !hasHeader {
		return storedFile{}, fmt.Errorf("%s is in the way, and topoform has not written it; move it", d.localPath(name))
	}
	if rest, hasOwner := strings.CutPrefix(rest, ownerPrefix); hasOwner {
		owner, documents, _ := strings.Cut(rest, "\n")
		return storedFile{owner, documents}, nil
	}
	return storedFile{documents: rest}, nil
}

// belongsToAnother reports whether a file's owner is another release file that still exists.
func (d Directory) belongsToAnother(file storedFile) bool {
	if file.owner == "" || file.owner == d.owner {
		return false
	}
	_, err := os.Stat(d.localPath(file.owner))
	return err == nil
}

// Write stores the files, and returns the paths of those that have changed. If one of them would replace a file of
// another owner, it writes nothing.
func (d Directory) Write(rendered []File) (written []string, err error) {
	var changed []File
	for _, file := range rendered {
		needed, err := d.needsWriting(file)
		if err != nil {
			return nil, err
		}
		if needed {
			changed = append(changed, file)
		}
	}
	for _, file := range changed {
		path := d.localPath(file.Path)
		if err := files.Write(path, storedFile{d.owner, file.Text}.text()); err != nil {
			return written, err
		}
		written = append(written, path)
	}
	return written, nil
}

func (d Directory) needsWriting(file File) (bool, error) {
	old, err := d.read(file.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return true, nil
	case err != nil:
		return false, err
	case !d.belongsToAnother(old):
		return old != storedFile{d.owner, file.Text}, nil
	case old.documents == file.Text: // Two release files may create the same namespace.
		return false, nil
	}
	return false, fmt.Errorf("%s belongs to %s; if its release has moved here, remove it", d.localPath(file.Path), d.localPath(old.owner))
}

// RemoveStale removes the files of releases that have left the release file, so that the next sync prunes their objects.
// all lists every release of the environment, while rendered may cover only the selected ones.
func (d Directory) RemoveStale(rendered []File, all []release.Spec) (removed []string, err error) {
	names, err := fs.Glob(os.DirFS(d.path), "*/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		isWanted := slices.ContainsFunc(all, func(spec release.Spec) bool {
			return name == releasePath(spec) || name == namespacePath(spec.Namespace) && needsNamespaceFile(spec, rendered)
		})
		if isWanted {
			continue
		}
		if old, err := d.read(name); err != nil || old.owner != d.owner {
			continue
		}
		if err := os.Remove(d.localPath(name)); err != nil {
			return removed, err
		}
		removed = append(removed, d.localPath(name))
	}
	return removed, nil
}
