package golden

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/base/files"
)

// findStale lists the golden files that an earlier update wrote and that no longer belong to any case. Unless the run is
// complete, it looks only in the directories of the selected releases.
func (r *run) findStale(expected []string, isComplete bool) ([]string, error) {
	existing, err := fs.Glob(os.DirFS(r.store.dir), "*/*"+extension)
	if err != nil {
		return nil, err
	}
	selected := sets.New[string]()
	for _, res := range r.results {
		selected.Insert(res.file.directory)
	}
	expectedPaths := sets.New(expected...)

	var stale []string
	for _, name := range existing {
		if expectedPaths.Has(name) || !isComplete && !selected.Has(path.Dir(name)) {
			continue
		}
		// On a file system that ignores letter case, an expected file may be listed in another spelling.
		isExpected := slices.ContainsFunc(expected, func(other string) bool {
			return strings.EqualFold(other, name) && files.AreSame(r.store.localPath(other), r.store.localPath(name))
		})
		if !isExpected && r.store.owns(name) {
			stale = append(stale, name)
		}
	}
	return stale, nil
}
