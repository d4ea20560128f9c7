// Package layout defines the paths inside a bundle. Package bundle writes files to them, and package release reads
// them.
//
//	files/relative/…   the release file, and the files that it refers to by relative paths
//	files/absolute/…   the files that it refers to by absolute paths, under those paths
//	charts/DIGEST      the archive of each remote chart
package layout

import (
	"path/filepath"
	"strings"
)

// The directories of a bundle. Relative and Absolute are subdirectories of Files.
const (
	Files    = "files"
	Charts   = "charts"
	Relative = "relative"
	Absolute = "absolute"
)

// Inside maps a path into files, the directory of a bundle's files. The result is never outside that directory.
func Inside(files, path string) string {
	if below, err := filepath.Rel(files, path); err == nil && filepath.IsLocal(below) {
		return filepath.Join(files, below)
	}
	rooted := filepath.Clean(string(filepath.Separator) + strings.TrimPrefix(path, filepath.VolumeName(path)))
	return filepath.Join(files, Absolute, rooted)
}
