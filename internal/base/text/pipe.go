package text

import (
	"io/fs"
	"os"
	"sync"
)

// pipes caches the content of each pipe that was read. A second read would find the pipe empty, or block forever.
var pipes struct {
	sync.Mutex
	all []pipe
}

type pipe struct {
	file fs.FileInfo
	read func() ([]byte, error)
}

// ReadBytes is [os.ReadFile] for a path that the user gave. If the path is a pipe, such as a shell's <(…), every call
// returns the same slice, which callers must not modify.
func ReadBytes(path string) ([]byte, error) {
	file, err := os.Stat(path)
	if err != nil || file.Mode().Type() != fs.ModeNamedPipe {
		return os.ReadFile(path)
	}
	return pipeAt(path, file).read()
}

// pipeAt identifies a pipe by its file rather than its path, because a shell reuses paths such as /dev/fd/63.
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
