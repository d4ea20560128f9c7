package golden

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// stale lists the files that we made and no case has. Unless whole, only in the folders of the releases that were picked.
func (r *run) stale(expected []string, whole bool) ([]string, error) {
	isExpected, folders := sets.New(expected...), sets.New[string]()
	for _, res := range r.results {
		folders.Insert(res.folder)
	}
	s := r.store
	names, err := fs.Glob(os.DirFS(s.dir), "*/*"+extension)
	return slices.DeleteFunc(names, func(name string) bool {
		if isExpected.Has(name) || !whole && !folders.Has(path.Dir(name)) ||
			slices.ContainsFunc(expected, func(other string) bool { return s.sameFile(other, name) }) {
			return true
		}
		_, h, err := s.load(name)
		return err != nil || h.name != name || s.foreign(h)
	}), err
}

// sameFile reports whether two names differ only in letter case, on a file system that ignores it.
func (s *store) sameFile(a, b string) bool {
	if !strings.EqualFold(a, b) {
		return false
	}
	first, errA := os.Stat(s.locate(a))
	second, errB := os.Stat(s.locate(b))
	return errA == nil && errB == nil && os.SameFile(first, second)
}
