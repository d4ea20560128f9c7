package golden

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
)

const (
	extension = ".yaml"
	format    = 2
	// formatWithCRDs is the first in which a file has the chart's crds/.
	formatWithCRDs = 2
	// headerLine marks a file as ours. It gives the file's own path, so that a copy is not, and its
	// release file's, so that two can share a folder.
	headerLine = "# topoform golden file, format %d: %q from %q\n"
	headerHint = "# Secret values are masked. Do not edit: run topoform golden --update.\n"
)

// store is a folder of golden files. Its paths have forward slashes, and are relative to it.
type store struct {
	dir   string
	owner string
}

func newStore(dir, releaseFile string) (*store, error) {
	from, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	to, err := filepath.Abs(releaseFile)
	if err != nil {
		return nil, err
	}
	owner, err := filepath.Rel(from, to)
	return &store{dir: dir, owner: filepath.ToSlash(owner)}, err
}

func (s *store) locate(name string) string {
	return filepath.Join(s.dir, filepath.FromSlash(name))
}

func (s *store) header(name string) []byte {
	return fmt.Appendf(nil, headerLine+headerHint, format, name, s.owner)
}

type header struct {
	format      int
	name, owner string
}

// load returns a file's text, whatever line endings a checkout gave it, and its header if it has one.
func (s *store) load(name string) ([]byte, header, error) {
	data, err := text.ReadFile(s.locate(name))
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
	if h.format > format {
		return nil, h, fmt.Errorf("%s was written by a newer topoform, in format %d; upgrade topoform", s.locate(name), h.format)
	}
	return data, h, nil
}

// foreign reports whether a file belongs to another release file, one that is still there.
func (s *store) foreign(h header) bool {
	if h.owner == "" || h.owner == s.owner {
		return false
	}
	_, err := os.Stat(s.locate(h.owner))
	return err == nil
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
		return savedFile{}, fmt.Errorf("%s is damaged; restore it, or rewrite it with --update: %w", s.locate(name), err)
	}
	return savedFile{found: true, format: h.format, objects: objects}, nil
}

// holds reports whether a file already has this body, under today's header. It is an error if the file is not ours to replace.
func (s *store) holds(name string, body []byte) (bool, error) {
	data, h, err := s.load(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if s.foreign(h) {
		return false, fmt.Errorf("%s belongs to %s; give one of the two release files another golden.dir", s.locate(name), s.locate(h.owner))
	}
	// A formatter may have stripped the header, or a merge pushed it down.
	if _, err := manifest.Parse(name, data); h.format == 0 && err != nil && !bytes.Contains(data, []byte(headerHint)) {
		return false, fmt.Errorf("%s is in the way, and is not a golden file; move it", s.locate(name))
	}
	return bytes.Equal(data, append(s.header(name), body...)), nil
}

func (s *store) write(name string, body []byte) error {
	if err := os.MkdirAll(filepath.Dir(s.locate(name)), 0o777); err != nil {
		return err
	}
	return os.WriteFile(s.locate(name), append(s.header(name), body...), 0o666)
}

func (s *store) remove(name string) error {
	err := os.Remove(s.locate(name))
	_ = os.Remove(s.locate(path.Dir(name))) // only if that was its last file
	return err
}
