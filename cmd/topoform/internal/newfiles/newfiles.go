// Package newfiles writes a set of files, and never over one that exists.
package newfiles

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// File is one file to write.
type File struct {
	// Name is below the folder, with slashes.
	Name    string
	Content []byte
	// Private is for a file that may hold a password. Only the user can read it.
	Private bool
}

// Taken returns the path of the first of the files that exists in dir, or "".
func Taken(dir string, files ...File) string {
	for _, file := range files {
		if _, err := os.Lstat(filepath.Join(dir, file.Name)); err == nil {
			return filepath.Join(dir, file.Name)
		}
	}
	return ""
}

// Write writes the files into dir: all of them or, if one exists or fails, none.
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
	path, mode := filepath.Join(dir, f.Name), fs.FileMode(0o644)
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
