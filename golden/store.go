package golden

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/files"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
)

const (
	extension     = ".yaml"
	currentFormat = 2
	// formatWithCRDs is the first format in which a file includes the chart's crds/.
	formatWithCRDs = 2
	// headerLine marks a golden file. It has the file's own path, so that a user's copy is never removed as stale, and
	// the path of the release file, so that two release files can share a directory.
	headerLine = "# topoform golden file, format %d: %q from %q\n"
	headerHint = "# Secret values are masked. Do not edit: run topoform golden --update.\n"
)

// store is the directory of golden files. The names that its methods take are relative to it, with forward slashes.
type store struct {
	dir string
	// owner is the path from dir to the release file.
	owner string
}

func newStore(dir, releaseFile string) (*store, error) {
	owner, err := files.RelativePath(dir, releaseFile)
	return &store{dir: dir, owner: owner}, err
}

func (s *store) localPath(name string) string {
	return filepath.Join(s.dir, filepath.FromSlash(name))
}

// header is the parsed form of headerLine.
type header struct {
	format      int
	name, owner string
}

func (s *store) headerText(name string) []byte {
	return fmt.Appendf(nil, headerLine+headerHint, currentFormat, name, s.owner)
}

// load returns a file's text with Unix line endings, whatever a checkout has made of them. The header is empty if the
// file has none.
func (s *store) load(name string) ([]byte, header, error) {
	data, err := text.ReadFile(s.localPath(name))
	if err != nil {
		return nil, header{}, err
	}
	if bytes.ContainsRune(data, '\r') {
		data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	}
	var h header
	if _, err := fmt.Fscanf(bytes.NewReader(data), headerLine, &h.format, &h.name, &h.owner); err != nil {
		return data, header{}, nil
	}
	if h.format > currentFormat {
		return nil, h, fmt.Errorf("%s was written by a newer topoform, in format %d; upgrade topoform", s.localPath(name), h.format)
	}
	return data, h, nil
}

// belongsToAnother reports whether a header names another release file that still exists. If that file is gone, it
// was probably renamed to this one.
func (s *store) belongsToAnother(h header) bool {
	if h.owner == "" || h.owner == s.owner {
		return false
	}
	_, err := os.Stat(s.localPath(h.owner))
	return err == nil
}

// owns reports whether an update for this release file wrote the file, at this very path.
func (s *store) owns(name string) bool {
	_, h, err := s.load(name)
	return err == nil && h.name == name && !s.belongsToAnother(h)
}

func (s *store) read(name string, d *decoder) (savedFile, error) {
	data, h, err := s.load(name)
	if errors.Is(err, fs.ErrNotExist) {
		return savedFile{}, nil
	} else if err != nil {
		return savedFile{}, err
	}
	objects, err := d.decode(data)
	if err != nil {
		return savedFile{}, fmt.Errorf("%s is damaged; restore it, or rewrite it with --update: %w", s.localPath(name), err)
	}
	return savedFile{found: true, format: h.format, objects: objects}, nil
}

// isCurrent reports whether a file already has this body and the current header. It returns an error if the file exists
// and an update must not replace it.
func (s *store) isCurrent(name string, body []byte) (bool, error) {
	data, h, err := s.load(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if s.belongsToAnother(h) {
		return false, fmt.Errorf("%s belongs to %s; give one of the two release files another golden.dir", s.localPath(name), s.localPath(h.owner))
	}
	if h.format == 0 && !looksLikeGoldenFile(name, data) {
		return false, fmt.Errorf("%s is in the way, and is not a golden file; move it", s.localPath(name))
	}
	savedBody, hasHeader := bytes.CutPrefix(data, s.headerText(name))
	return hasHeader && bytes.Equal(savedBody, body), nil
}

// looksLikeGoldenFile recognizes a file whose header a formatter has removed, or a merge conflict has pushed down.
func looksLikeGoldenFile(name string, data []byte) bool {
	_, err := manifest.Parse(name, data)
	return err == nil || bytes.Contains(data, []byte(headerHint))
}

func (s *store) write(name string, body []byte) error {
	return files.Write(s.localPath(name), slices.Concat(s.headerText(name), body))
}

func (s *store) remove(name string) error {
	err := os.Remove(s.localPath(name))
	_ = os.Remove(s.localPath(path.Dir(name))) // This succeeds only if the directory is now empty.
	return err
}
