package golden

import (
	"slices"
	"sync"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// comparison sets the renders of one release beside its golden files.
type comparison struct {
	*run

	spec    release.Spec
	folder  string
	decoder *decoder
	encoder *encoder
}

// masked is a render as a golden file has it.
type masked struct {
	objects, crds []*manifest.Object
	masker        *mask.Masker
}

func (c comparison) mask(rendered matrix.Rendered) (m masked, err error) {
	var crds []*manifest.Object
	if !c.spec.SkipCRDs {
		if crds, err = rendered.Output.CRDs(); err != nil {
			return masked{}, err
		}
	}
	m.masker = mask.New(slices.Concat(rendered.Objects, crds, c.fixtures), rendered.Output.Secrets...)
	for _, o := range rendered.Objects {
		m.objects = append(m.objects, c.masks.apply(m.masker.Object(o)))
	}
	for _, o := range crds {
		if o.ID().GroupKind() != kinds.CRD { // A definition in crds/ is no template, so no value can reach it.
			o = m.masker.Object(o)
		}
		m.crds = append(m.crds, c.masks.apply(o))
	}
	return m, nil
}

func (c comparison) compare(rendered matrix.Rendered) error {
	now, err := c.mask(rendered)
	if err != nil {
		return err
	}
	body := sync.OnceValues(func() ([]byte, error) { return c.encoder.encode(now.objects, now.crds) })
	// Cases with one render mostly have the same objects saved, which need comparing only once.
	var (
		compared savedFile
		entries  []diff.Entry
	)
	for _, one := range rendered.Cases {
		res := result{folder: c.folder, name: one.Name}
		if c.updating {
			if res.body, err = body(); err != nil {
				return err
			}
			c.add(res)
			continue
		}
		saved, err := c.store.read(res.path(), c.decoder)
		if err != nil {
			return err
		}
		res.missing, res.lacksCRDs = !saved.found, saved.found && !saved.covers(now.crds)
		objects := now.objects
		if !res.lacksCRDs {
			objects = slices.Concat(objects, now.crds)
		}
		if saved.found && !saved.equal(compared) {
			compared, entries = saved, diff.Objects(saved.objects, objects, now.masker)
		}
		if saved.found && len(entries) > 0 {
			res.entries, res.effects = entries, effect.Masked(c.spec.Effects(saved.objects, objects, one.Facts), now.masker.Text)
		}
		c.add(res)
	}
	return nil
}

func (r *run) add(res result) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.results = append(r.results, res)
}

// savedFile is what a golden file holds. Its format is 0 if it has lost its header.
type savedFile struct {
	found   bool
	format  int
	objects []*manifest.Object
}

func (f savedFile) equal(other savedFile) bool {
	return f.found == other.found && f.format == other.format && slices.Equal(f.objects, other.objects)
}

// covers reports whether the file speaks for the chart's crds/. One of format 1 was written without them.
func (f savedFile) covers(crds []*manifest.Object) bool {
	if f.format >= formatWithCRDs || len(crds) == 0 {
		return true
	}
	return f.format == 0 && slices.ContainsFunc(f.objects, func(o *manifest.Object) bool {
		return o.ID() == crds[0].ID()
	})
}
