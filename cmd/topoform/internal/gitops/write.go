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

	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// A file's header marks it as topoform's, and says whose it is to replace and to remove.
const (
	header      = "# Rendered by topoform render --gitops. Do not edit.\n"
	ownerPrefix = "# Release file: "
)

// Text returns the file's documents.
func (f File) Text() (string, error) {
	var documents strings.Builder
	for _, object := range f.Objects {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return "", fmt.Errorf("%s: %w", object.ID(), err)
		}
		fmt.Fprintf(&documents, "---\n%s", document)
	}
	return documents.String(), nil
}

// Folder holds the manifests of one environment. Several release files may share it.
type Folder struct {
	dir string
	// owner is the path from dir to the release file, or the address of a bundle. It is empty if there is neither.
	owner string
}

// NewFolder returns dir as the place for what a release file renders. For a bundle, give its address with no tag.
func NewFolder(dir, releaseFile string) (Folder, error) {
	if releaseFile == "" || strings.Contains(releaseFile, "://") {
		return Folder{dir, releaseFile}, nil
	}
	from, errFrom := filepath.Abs(dir)
	to, errTo := filepath.Abs(releaseFile)
	owner, err := filepath.Rel(from, to)
	return Folder{dir, filepath.ToSlash(owner)}, errors.Join(errFrom, errTo, err)
}

func (f Folder) locate(name string) string { return filepath.Join(f.dir, filepath.FromSlash(name)) }

// stored is a file that an earlier run has written.
type stored struct{ owner, documents string }

func (s stored) text() []byte {
	if s.owner == "" {
		return []byte(header + s.documents)
	}
	return []byte(header + ownerPrefix + s.owner + "\n" + s.documents)
}

// read takes any line endings that a checkout may have given the file.
func (f Folder) read(name string) (stored, error) {
	data, err := text.ReadFile(f.locate(name))
	if err != nil {
		return stored{}, err
	}
	_, rest, isOurs := strings.Cut(string(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))), header)
	if !isOurs {
		return stored{}, fmt.Errorf("%s is in the way, and topoform has not written it; move it", f.locate(name))
	}
	if rest, hasOwner := strings.CutPrefix(rest, ownerPrefix); hasOwner {
		owner, documents, _ := strings.Cut(rest, "\n")
		return stored{owner, documents}, nil
	}
	return stored{documents: rest}, nil
}

// isAnothers reports whether a file belongs to another release file, one that is still there.
func (f Folder) isAnothers(file stored) bool {
	_, err := os.Stat(f.locate(file.owner))
	return file.owner != "" && file.owner != f.owner && err == nil
}

// Write puts the files into the folder, and returns the paths of those that have changed. It replaces none but its own.
func (f Folder) Write(files []File) (written []string, err error) {
	changed := map[string]stored{}
	for _, file := range files {
		documents, err := file.Text()
		if err != nil {
			return nil, err
		}
		path, now := f.locate(file.Path), stored{f.owner, documents}
		switch old, err := f.read(file.Path); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case f.isAnothers(old) && old.documents == documents: // Both create one namespace.
		case f.isAnothers(old):
			return nil, fmt.Errorf("%s belongs to %s; if its release has moved here, remove it", path, f.locate(old.owner))
		case err != nil || old != now:
			written, changed[path] = append(written, path), now
		}
	}
	for _, path := range written {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, changed[path].text(), 0o666); err != nil {
			return nil, err
		}
	}
	return written, nil
}

// RemoveStale removes what an earlier run of the same release file wrote for releases that are not among all, so that
// the sync prunes them. files are those that have just been rendered, which may be for only some.
func (f Folder) RemoveStale(files []File, all []release.Spec) (removed []string, err error) {
	names, err := fs.Glob(os.DirFS(f.dir), "*/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		isWanted := func(spec release.Spec) bool {
			return name == Path(spec) || name == namespacePath(spec.Namespace) && spec.CreateNamespace && !rendersNamespace(files, spec.Namespace)
		}
		if slices.ContainsFunc(all, isWanted) {
			continue
		}
		if old, err := f.read(name); err != nil || old.owner != f.owner {
			continue
		}
		if err := os.Remove(f.locate(name)); err != nil {
			return removed, err
		}
		removed = append(removed, f.locate(name))
	}
	return removed, nil
}

// rendersNamespace reports whether a release has the Namespace among its own objects. Flux refuses a second one.
func rendersNamespace(files []File, name string) bool {
	return slices.ContainsFunc(files, func(file File) bool {
		return file.Path != namespacePath(name) && slices.ContainsFunc(file.Objects, func(object *manifest.Object) bool {
			return object.ID() == manifest.ID{Kind: "Namespace", Name: name} && !object.IsHook()
		})
	})
}
