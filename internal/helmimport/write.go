package helmimport

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Write writes the files into dir: all of them or, if one exists or fails, none. Those that may hold
// a password are private to the user.
func (im *Import) Write(dir string) (err error) {
	names := slices.Sorted(maps.Keys(im.files))
	for _, name := range slices.Backward(names) { // The release file first.
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists, and import overwrites nothing; choose another --output-dir", filepath.Join(dir, name))
		}
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}

	var created []string
	defer func() {
		for _, path := range created {
			if err != nil {
				err = errors.Join(err, os.Remove(path))
			}
		}
	}()
	for _, name := range names {
		path, mode := filepath.Join(dir, name), fs.FileMode(0o600)
		if name == FileName && !im.private {
			mode = 0o644
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		created = append(created, path)
		_, err = file.Write(im.files[name])
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
