package helmimport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/topoform/topoform/cmd/topoform/internal/newfiles"
)

// Write writes the files into dir: all of them or, if one exists or fails, none. Those that may hold
// a password are private to the user.
func (im *Import) Write(dir string) error {
	var files []newfiles.File
	for _, name := range slices.Sorted(maps.Keys(im.files)) {
		files = append(files, newfiles.File{Name: name, Content: im.files[name], Private: name != FileName || im.private})
	}
	if path := cmp.Or(newfiles.Taken(dir, newfiles.File{Name: FileName}), newfiles.Taken(dir, files...)); path != "" {
		return fmt.Errorf("%s exists, and import overwrites nothing; choose another --output-dir", path)
	}
	return newfiles.Write(dir, files...)
}
