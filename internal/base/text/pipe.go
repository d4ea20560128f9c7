package text

import (
	"io/fs"
	"os"
	"sync"
)

// pipes holds what each pipe gave. A second read would find it empty, or wait for ever.
var pipes struct {
	sync.Mutex
	all []pipe
}

type pipe struct {
	file fs.FileInfo
	read func() ([]byte, error)
}

// ReadBytes is [os.ReadFile] for a file that a user names. A pipe, such as a shell's <(…), gives every
// caller the same bytes, which none may change.
func ReadBytes(path string) ([]byte, error) {
	file, err := os.Stat(path)
	if err != nil || file.Mode().Type() != fs.ModeNamedPipe {
		return os.ReadFile(path)
	}
	return pipeAt(path, file).read()
}

// pipeAt goes by the file and not by its path, since /dev/fd/63 names one pipe after another.
func pipeAt(path string, file fs.FileInfo) pipe {
	pipes.Lock()
	defer pipes.Unlock()
	for _, known := range pipes.all {
		if os.SameFile(known.file, file) {
			return known
		}
	}
	added := pipe{file, sync.OnceValues(func() ([]byte, error) { return os.ReadFile(path) })}
	pipes.all = append(pipes.all, added)
	return added
}
