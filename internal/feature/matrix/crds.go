package matrix

import (
	"slices"
	"sync"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// InstalledCRDs passes the CRDs of a release on to the releases that depend on it, within one environment. The zero
// value is ready, and safe for concurrent use.
type InstalledCRDs struct {
	mutex     sync.Mutex
	byRelease map[releaseID][]caseCRDs
}

type releaseID struct{ namespace, name string }

func idOf(spec release.Spec) releaseID { return releaseID{spec.Namespace, spec.Name} }

// caseCRDs are the CRDs that a release installs in one case.
type caseCRDs struct {
	caseName string
	crds     []*manifest.Object
}

// Record stores the CRDs in a render of a release. A caller with only one case for each release may leave its name
// empty.
func (i *InstalledCRDs) Record(prepared *release.Prepared, caseName string, output *render.Output) error {
	crds, err := prepared.CRDs(output)
	if err != nil {
		return err
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.byRelease == nil {
		i.byRelease = map[releaseID][]caseCRDs{}
	}
	id := idOf(prepared.Spec)
	i.byRelease[id] = append(i.byRelease[id], caseCRDs{caseName, crds})
	return nil
}

// AddTo returns the case for a cluster that also serves the recorded CRDs of the dependencies.
func (i *InstalledCRDs) AddTo(c Case, dependencies []release.Spec) Case {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	var crds []*manifest.Object
	for _, dependency := range dependencies {
		recorded := i.byRelease[idOf(dependency)]
		if len(recorded) == 0 {
			continue
		}
		// A dependency that is pinned to another topology has no case of this name. Its first case stands in.
		index := max(0, slices.IndexFunc(recorded, func(r caseCRDs) bool { return r.caseName == c.Name }))
		crds = append(crds, recorded[index].crds...)
	}
	c.Environment = release.WithCRDs(c.Environment, crds)
	return c
}

// Dependencies returns the releases that spec needs, directly or indirectly, in the order of all.
func Dependencies(spec release.Spec, all []release.Spec) []release.Spec {
	if len(spec.Needs) == 0 {
		return nil
	}
	return release.WithNeeds(spec.Needed(all), all)
}
