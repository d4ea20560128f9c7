package golden

import (
	"slices"
	"sync"

	"github.com/topoform/topoform/internal/diff"
	"github.com/topoform/topoform/internal/mask"
	"github.com/topoform/topoform/internal/matrix"
	"github.com/topoform/topoform/manifest"
)

func (r *run) compare(folder string, rendered matrix.Rendered, d *decoder) error {
	masker := mask.New(slices.Concat(rendered.Objects, r.fixtures))
	objects := slices.Clone(rendered.Objects)
	for i, o := range objects {
		objects[i] = r.masks.apply(masker.Object(o))
	}
	body := sync.OnceValues(func() ([]byte, error) { return encode(objects) })
	// Cases with one render mostly have the same objects saved, which need comparing only once.
	var (
		compared []*manifest.Object
		entries  []diff.Entry
	)
	for _, c := range rendered.Cases {
		res := result{folder: folder, name: c.Name}
		if r.updating {
			text, err := body()
			if err != nil {
				return err
			}
			res.text = append(r.store.header(res.path()), text...)
		} else {
			saved, found, err := r.store.read(res.path(), d)
			if err != nil {
				return err
			}
			if res.missing = !found; found {
				if compared == nil || !slices.Equal(saved, compared) {
					compared, entries = saved, diff.Objects(saved, objects, masker)
				}
				res.entries = entries
			}
		}
		r.mutex.Lock()
		r.results = append(r.results, res)
		r.mutex.Unlock()
	}
	return nil
}
