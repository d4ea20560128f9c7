// Package files has the few operations on local files that several packages need and the standard library lacks.
package files

import (
	"os"
	"path/filepath"
)

// Write writes a file that is meant to be committed, and creates its directory if necessary. The umask decides who
// can read them.
func Write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o666)
}

// AreSame reports whether two paths lead to the same existing file.
func AreSame(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// RelativePath returns the path from dir to target, with forward slashes. Unlike filepath.Rel, it accepts one
// absolute and one relative argument.
func RelativePath(dir, target string) (string, error) {
	from, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	to, err := filepath.Abs(target)
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(from, to)
	return filepath.ToSlash(relative), err
}
