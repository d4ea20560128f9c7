package helmimport

import (
	"fmt"
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/newfiles"
)

// Write writes the files into dir: all of them or, if one exists or fails, none. Those that may hold
// a password are private to the user.
func (im *Import) Write(dir string) error {
	var files []newfiles.File
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(im.files))) { // The release file first.
		files = append(files, newfiles.File{Name: name, Content: im.files[name], Private: name != FileName || im.private})
	}
	if path := newfiles.Taken(dir, files...); path != "" {
		return fmt.Errorf("%s exists, and import overwrites nothing; choose another --output-dir", path)
	}
	return newfiles.Write(dir, files...)
}
