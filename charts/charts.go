// Package charts holds the built-in charts. They are plain Helm charts that share one library chart.
package charts

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const library = "library"

// FS has a dir for each chart. In the source tree each links to the library from its charts dir,
// so that Helm can read it too. Links are not embedded: use [Files].
//
// FS has a directory for each chart. In the source tree, each chart's charts/ directory has a symbolic link to the
// library, so that Helm can read the chart too. Links are not embedded, so use [Files] to get a complete chart.
//
//go:embed */Chart.yaml */values.* */*.gotmpl all:*/templates
var FS embed.FS

// Names lists the charts that builtin:NAME can name.
func Names() []string {
	dirs, _ := FS.ReadDir(".") // The root of an embedded file system always exists.
	var names []string
	for _, dir := range dirs {
		if dir.Name() != library {
			names = append(names, dir.Name())
		}
	}
	return names
}

// Files returns a chart's files by their paths within it, with the library as its subchart.
func Files(name string) (map[string][]byte, error) {
	if !slices.Contains(Names(), name) {
		return nil, fmt.Errorf("there is no built-in chart %q: the choices are %s", name, strings.Join(Names(), ", "))
	}
	files := map[string][]byte{}
	for dir, mount := range map[string]string{name: "", library: "charts/" + library} {
		err := fs.WalkDir(FS, dir, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path.Join(mount, strings.TrimPrefix(file, dir+"/"))], err = FS.ReadFile(file)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
