package snapshot

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	partialPrefix = ".topoform-partial-"
	// abandonedAfter is how long nothing must have been written to a partial file, for its writer to count as killed.
	abandonedAfter = time.Hour
)

// folder is a [Store] on disk. A snapshot holds every secret in etcd, so only its owner may read it.
type folder string

func (f folder) location(name string) string { return filepath.Join(string(f), name) }

func (f folder) put(_ context.Context, name string, content io.Reader) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	f.removeAbandoned()
	partial, err := os.CreateTemp(string(f), partialPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, content)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), f.location(name)); err != nil {
		return err
	}
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	_ = dir.Sync() // Not every system can.
	return dir.Close()
}

// removeAbandoned keeps backups that were killed from filling the disk.
func (f folder) removeAbandoned() {
	entries, _ := os.ReadDir(string(f))
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(entry.Name(), partialPrefix) && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(f.location(entry.Name()))
		}
	}
}

func (f folder) get(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.location(name))
}

func (f folder) list(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (f folder) remove(_ context.Context, name string) error {
	return os.Remove(f.location(name))
}
