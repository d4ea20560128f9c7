// Package layout says where things are in a bundle, for package bundle, which packs them, and package release,
// which finds them.
//
//	files/relative/…   the release file, and what it names by a relative path, as they lay to each other
//	files/absolute/…   what it names by an absolute path, under that path
//	charts/DIGEST      the archive of each remote chart
package layout

import (
	"path/filepath"
	"strings"
)

// The folders of a bundle. Relative and Absolute are in Files.
const (
	Files    = "files"
	Charts   = "charts"
	Relative = "relative"
	Absolute = "absolute"
)

// Inside returns where a path is in the folder of a bundle's files. No path leads anywhere else.
func Inside(files, path string) string {
	if below, err := filepath.Rel(files, path); err == nil && filepath.IsLocal(below) {
		return filepath.Join(files, below)
	}
	rooted := filepath.Clean(string(filepath.Separator) + strings.TrimPrefix(path, filepath.VolumeName(path)))
	return filepath.Join(files, Absolute, rooted)
}
