// Package lockfile reads and writes topoform.lock, which pins the charts of the release files in its directory. Package
// pin computes the pins, and package release applies them.
package lockfile

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/go-digest"
	"go.yaml.in/yaml/v3"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/render/remote"
)

// Name is the file name of the lock, which is next to the release file.
const Name = "topoform.lock"

const (
	format = 1
	header = "# Written by `topoform lock`. Commit it with the release file.\n"
)

// Path returns where a release file's lock is, or would be.
func Path(releaseFile string) string { return filepath.Join(filepath.Dir(releaseFile), Name) }

// Entry holds the pins of one release in one environment: the pin of a remote chart, or the pins of a local chart's
// dependencies.
type Entry struct {
	Environment string `json:"environment" yaml:"environment,omitempty"`
	// Release is the release's name, so that it keeps its pins when it moves to another namespace. It is NAMESPACE/NAME
	// if two releases have the same name.
	Release      string `json:"release" yaml:"release"`
	remote.Pin   `yaml:",inline"`
	Dependencies []remote.Pin `json:"dependencies" yaml:"dependencies,omitempty"`
}

// Pins lists all of the entry's pins.
func (e Entry) Pins() []remote.Pin {
	if e.Pin == (remote.Pin{}) {
		return e.Dependencies
	}
	return append([]remote.Pin{e.Pin}, e.Dependencies...)
}

// Validate checks that every pin has a SHA-256 digest, without which it would pin nothing.
func (e Entry) Validate() error {
	for _, pin := range e.Pins() {
		if sum, err := digest.Parse(pin.Digest); err != nil || sum.Algorithm() != digest.SHA256 {
			return fmt.Errorf("the digest of %s is not sha256: and 64 hexadecimal digits", pin.Chart)
		}
	}
	return nil
}

// Entries are the entries of one release file. [Read] returns them sorted, which [Entries.Find] relies on.
type Entries []Entry

func compareEntries(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.Environment, b.Environment), cmp.Compare(a.Release, b.Release))
}

// Find returns a release's entry, or an entry without pins. sameNameCount is the number of releases in the environment
// that have this name. Both forms of the key are tried, so that adding or removing a release with the same name does
// not drop this release's pins and upgrade it.
func (entries Entries) Find(environment, namespace, name string, sameNameCount int) Entry {
	found := Entry{Environment: environment}
	keys := []string{name, namespace + "/" + name}
	if sameNameCount > 1 {
		slices.Reverse(keys)
	}
	for _, key := range keys {
		if i, exists := slices.BinarySearchFunc(entries, Entry{Environment: environment, Release: key}, compareEntries); exists {
			found = entries[i]
			break
		}
	}
	found.Release = keys[0]
	return found
}

type document struct {
	Format int `json:"format" yaml:"format"`
	// Files is keyed by the release file's base name, because several release files may share a directory.
	Files map[string]Entries `json:"files" yaml:"files"`
}

// Read returns the entries of a release file, and whether there is a lock at all.
func Read(releaseFile string) (entries Entries, exists bool, err error) {
	lock, err := readDocument(releaseFile)
	if err != nil || lock.Files == nil {
		return nil, false, err
	}
	if entries, found := lock.Files[filepath.Base(releaseFile)]; found {
		return entries, true, nil
	}
	// If exactly one release file has disappeared, assume that it was renamed to this one and keep its pins.
	if deleted := lock.deletedReleaseFiles(releaseFile); len(deleted) == 1 {
		return lock.Files[deleted[0]], true, nil
	}
	return nil, true, nil
}

func readDocument(releaseFile string) (document, error) {
	path := Path(releaseFile)
	data, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return document{}, nil
	} else if err != nil {
		return document{}, err
	}
	lock := document{Files: map[string]Entries{}}
	err = text.UnmarshalStrict(path, data, &lock)
	if err != nil || lock.Format != format {
		return document{}, unreadableError(path, data, err)
	}
	for _, entries := range lock.Files {
		slices.SortStableFunc(entries, compareEntries) // A merge or an edit by hand may have reordered them.
	}
	return lock, nil
}

// unreadableError explains a lock that has the wrong format, or that strict decoding has rejected with decodeErr.
func unreadableError(path string, data []byte, decodeErr error) error {
	// A later format may have keys that strict decoding rejects.
	var head struct{ Format int }
	if yaml.Unmarshal(data, &head) == nil && head.Format > format {
		return fmt.Errorf("%s has format %d, and this topoform reads format %d; upgrade topoform", path, head.Format, format)
	}
	cause := cmp.Or(decodeErr, fmt.Errorf("%s lacks the line format: %d", path, format))
	return fmt.Errorf("%w\nRestore the lock from version control, or delete it and run `topoform lock`, which pins every chart anew", cause)
}

// deletedReleaseFiles lists the release files that have entries but no longer exist.
func (lock document) deletedReleaseFiles(releaseFile string) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(lock.Files)), func(name string) bool {
		_, err := os.Stat(filepath.Join(filepath.Dir(releaseFile), filepath.Base(name)))
		return !errors.Is(err, fs.ErrNotExist)
	})
}

// Marshal returns the text of a lock that has only the entries of one release file.
func Marshal(releaseFile string, entries Entries) ([]byte, error) {
	return document{Files: map[string]Entries{filepath.Base(releaseFile): entries}}.marshal()
}

func (lock document) marshal() ([]byte, error) {
	sorted := document{Format: format, Files: map[string]Entries{}}
	for name, entries := range lock.Files {
		sorted.Files[name] = slices.SortedFunc(slices.Values(entries), compareEntries)
	}
	out := bytes.NewBufferString(header)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(sorted), encoder.Close())
	return out.Bytes(), err
}

// Write replaces a release file's entries and keeps those of the other release files in the directory. It reports
// whether the lock changed.
func Write(releaseFile string, entries Entries) (changed bool, err error) {
	lock, err := readDocument(releaseFile)
	if err != nil {
		return false, err
	}
	files := map[string]Entries{}
	maps.Copy(files, lock.Files)
	for _, name := range lock.deletedReleaseFiles(releaseFile) {
		delete(files, name)
	}
	files[filepath.Base(releaseFile)] = entries
	data, err := document{Files: files}.marshal()
	if err != nil {
		return false, err
	}
	// Compare canonical text, so that line endings converted by Git do not count as a change.
	if before, _ := lock.marshal(); lock.Files != nil && bytes.Equal(before, data) {
		return false, nil
	}
	// Replace the file atomically, because an operator may be reading it.
	temporary := Path(releaseFile) + "." + rand.Text()
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, data, 0o644); err != nil {
		return false, err
	}
	return true, os.Rename(temporary, Path(releaseFile))
}
