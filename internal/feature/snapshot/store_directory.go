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
	// abandonedAfter is how long a partial file must be unmodified before its writer is assumed to have been killed.
	abandonedAfter = time.Hour
)

// directory is a [Store] on disk. Only the owner may read its files, because a snapshot holds every secret in etcd.
type directory string

func (d directory) location(name string) string { return filepath.Join(string(d), name) }

func (d directory) put(_ context.Context, name string, content io.Reader) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	d.removeAbandoned()
	partial, err := os.CreateTemp(string(d), partialPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, content)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), d.location(name)); err != nil {
		return err
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	_ = dir.Sync() // Not every system can sync a directory.
	return dir.Close()
}

// removeAbandoned deletes the partial files of killed backups, so that they do not fill the disk.
func (d directory) removeAbandoned() {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(entry.Name(), partialPrefix) && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(d.location(entry.Name()))
		}
	}
}

func (d directory) get(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(d.location(name))
}

func (d directory) list(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (d directory) remove(_ context.Context, name string) error {
	return os.Remove(d.location(name))
}
