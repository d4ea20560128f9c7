package load

import (
	"io/fs"
	"os"
)

// Host is the machine's own files. Unlike os.DirFS it takes any path, as a user may write it.
type Host struct{}

// Open implements [fs.FS].
func (Host) Open(name string) (fs.File, error) { return os.Open(name) }

// Stat implements [fs.StatFS]. Through Open it would block on a named pipe.
func (Host) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// ReadFile implements [fs.ReadFileFS].
func (Host) ReadFile(name string) ([]byte, error) { return os.ReadFile(name) }
