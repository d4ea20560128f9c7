package golden

import (
	"reflect"
	"slices"

	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// compare compares objects and not text, so that a formatter may change the layout of a golden file.
func (v *releaseVisitor) compare(file fileName, expected *expectedContent, spec release.Spec, facts *topology.Facts) (result, error) {
	saved, err := v.store.read(file.path(), &v.decoder)
	if err != nil {
		return result{}, err
	}
	if !saved.found {
		return result{file: file, missing: true}, nil
	}
	res := result{file: file, lacksCRDs: !saved.includes(expected.crds)}
	objects := expected.objects
	if !res.lacksCRDs {
		objects = slices.Concat(objects, expected.crds)
	}
	before, after := v.withoutUnchanged(saved.objects, objects)
	res.entries = diff.Objects(before, after, expected.masker)
	if len(res.entries) > 0 {
		res.effects = effect.Masked(spec.Effects(saved.objects, objects, facts), expected.masker.Text)
	}
	return res, nil
}

// withoutUnchanged leaves out the objects that are equal in both lists. As in a diff, the nth object with some ID in
// one list is paired with the nth in the other.
func (v *releaseVisitor) withoutUnchanged(saved, expected []*manifest.Object) (before, after []*manifest.Object) {
	unpaired := make(map[manifest.ID][]*manifest.Object, len(saved))
	for _, o := range saved {
		id := o.ID()
		unpaired[id] = append(unpaired[id], o)
	}
	for _, o := range expected {
		id := o.ID()
		if len(unpaired[id]) == 0 {
			after = append(after, o)
			continue
		}
		counterpart := unpaired[id][0]
		unpaired[id] = unpaired[id][1:]
		isEqual, _ := v.equal.Do([2]*manifest.Object{counterpart, o}, func() (bool, error) {
			return reflect.DeepEqual(counterpart.Object, o.Object), nil
		})
		if !isEqual {
			before, after = append(before, counterpart), append(after, o)
		}
	}
	for _, removed := range unpaired {
		before = append(before, removed...)
	}
	return before, after
}

// savedFile is the content of a golden file.
type savedFile struct {
	found bool
	// format is 0 if the file has lost its header.
	format  int
	objects []*manifest.Object
}

// includes reports whether the file is supposed to hold the objects of the chart's crds/. Format 1 left them out.
func (f savedFile) includes(crds []*manifest.Object) bool {
	if f.format >= formatWithCRDs || len(crds) == 0 {
		return true
	}
	hasFirstCRD := slices.ContainsFunc(f.objects, func(o *manifest.Object) bool { return o.ID() == crds[0].ID() })
	return f.format == 0 && hasFirstCRD
}
