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

// FS has a folder for each chart. In the source tree each links to the library from its charts folder,
// so that Helm can read it too. Links are not embedded: use [Files].
//
//go:embed */Chart.yaml */values.* */*.gotmpl all:*/templates
var FS embed.FS

// Names lists the charts that builtin:NAME can name.
func Names() []string {
	folders, _ := FS.ReadDir(".") // an embedded root is always there
	var names []string
	for _, folder := range folders {
		if folder.Name() != library {
			names = append(names, folder.Name())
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
	for folder, mount := range map[string]string{name: "", library: "charts/" + library} {
		err := fs.WalkDir(FS, folder, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path.Join(mount, strings.TrimPrefix(file, folder+"/"))], err = FS.ReadFile(file)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
