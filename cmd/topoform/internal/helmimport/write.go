package helmimport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/topoform/topoform/cmd/topoform/internal/newfiles"
)

// Write writes all the files into dir, or none if one of them exists or cannot be written. Files that may hold a
// password are readable only by the user.
func (im *Import) Write(dir string) error {
	var files []newfiles.File
	for _, name := range slices.Sorted(maps.Keys(im.files)) {
		files = append(files, newfiles.File{Name: name, Content: im.files[name], Private: name != FileName || im.releaseFileHasSecret})
	}
	// If several files are in the way, the release file is the most useful one to name.
	if path := cmp.Or(newfiles.FirstExisting(dir, newfiles.File{Name: FileName}), newfiles.FirstExisting(dir, files...)); path != "" {
		return fmt.Errorf("%s exists, and import overwrites nothing; choose another --output-dir", path)
	}
	return newfiles.Write(dir, files...)
}
