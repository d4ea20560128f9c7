// Package newfiles writes a set of new files for `topoform adapt` and `topoform import`: either all of them or none, and
// never over an existing file.
package newfiles

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// File is one file to write.
type File struct {
	// Name is the path relative to the output directory, with slashes.
	Name    string
	Content []byte
	// Private makes the file readable only by the user, since it may hold a password.
	Private bool
}

// FirstExisting returns the path of the first of the files that already exists in dir, or "".
func FirstExisting(dir string, files ...File) string {
	for _, file := range files {
		if _, err := os.Lstat(filepath.Join(dir, file.Name)); err == nil {
			return filepath.Join(dir, file.Name)
		}
	}
	return ""
}

// Write writes the files into dir. If one of them exists or cannot be written, it removes those that it has written.
func Write(dir string, files ...File) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	for i, file := range files {
		if err := file.create(dir); err != nil {
			for _, written := range files[:i] {
				err = errors.Join(err, os.Remove(filepath.Join(dir, written.Name)))
			}
			return err
		}
	}
	return nil
}

func (f File) create(dir string) error {
	path := filepath.Join(dir, f.Name)
	mode := fs.FileMode(0o644)
	if f.Private {
		mode = 0o600
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(f.Content)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
