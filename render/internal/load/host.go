package load

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Host is the machine's own files. Unlike os.DirFS it takes any path, as a user may write it.
type Host struct{}

// Open implements [fs.FS].
func (Host) Open(name string) (fs.File, error) { return os.Open(name) }

// Stat implements [fs.StatFS]. Through Open it would block on a named pipe.
func (Host) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// ReadFile implements [fs.ReadFileFS].
func (Host) ReadFile(name string) ([]byte, error) { return os.ReadFile(name) }

// Confined is the part of a file system that lies in one folder. It goes by names alone, so that folder must
// hold no symbolic link.
type Confined struct {
	FS  fs.FS
	Dir string
}

// Open implements [fs.FS].
func (c Confined) Open(name string) (fs.File, error) {
	inside, err := filepath.Rel(c.Dir, name)
	if err != nil || !filepath.IsLocal(inside) {
		return nil, fmt.Errorf("%s is outside the bundle", name)
	}
	return c.FS.Open(name)
}
