package load

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Host is the local file system. Unlike os.DirFS, it accepts any path that a user may write, absolute or relative.
type Host struct{}

// Open implements [fs.FS].
func (Host) Open(name string) (fs.File, error) { return os.Open(name) }

// Stat implements [fs.StatFS]. Without it, fs.Stat would open the file, which blocks on a named pipe.
func (Host) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// ReadFile implements [fs.ReadFileFS].
func (Host) ReadFile(name string) ([]byte, error) { return os.ReadFile(name) }

// Confined restricts a file system to one directory. It checks only the names, so the directory must not contain
// symbolic links.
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
