package release

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/render"
)

// maxHelmClockOffset bounds how long before or after a revision's timestamp Helm may have run its templates.
const maxHelmClockOffset = 15 * time.Second

// renderForAdoption renders by the rules of the version of Helm that made the release, unless the user has chosen one.
//
// Before 4.2, Helm 4 kept null defaults as Helm 3 does, and a release does not say which minor version made it. So if
// Helm 4's rules would change objects, Helm 3's are tried too, and those that change fewer are used.
func (r renderer) renderForAdoption(ctx context.Context, env render.Environment, helm adoption) (rendering, error) {
	if r.prepared.Spec.Helm != 0 || !helm.ByHelm4 {
		return r.renderAdoptedRevision(ctx, env, helm)
	}
	env.Helm = render.Helm4
	under4, err := r.renderAdoptedRevision(ctx, env, helm)
	if err != nil || helm.deployed == nil || helm.countChangedObjects(under4) == 0 {
		return under4, err
	}
	env.Helm = render.Helm3
	under3, err := r.renderAdoptedRevision(ctx, env, helm)
	if err == nil && helm.countChangedObjects(under3) < helm.countChangedObjects(under4) {
		return under3, nil
	}
	return under4, nil
}

// countChangedObjects counts the objects that differ from Helm's. It leaves out CRDs, since Helm's manifest lacks
// crds/.
func (a adoption) countChangedObjects(rendered rendering) int {
	changed := diff.Objects(a.deployed.Objects(), rendered.desired.Objects(), nil)
	return len(slices.DeleteFunc(changed, func(entry diff.Entry) bool { return entry.Object.Kind == kinds.CRD.Kind }))
}

// renderAdoptedRevision keeps Helm's revision number and time, unless a change of the chart or the values changes the
// objects.
func (r renderer) renderAdoptedRevision(ctx context.Context, env render.Environment, helm adoption) (rendering, error) {
	rendered, err := r.renderAtHelmRevision(ctx, env, helm)
	if err != nil || !rendered.output.UsesRelease {
		return rendered, err
	}
	values := rendered.output.UserValues
	sameValues := len(helm.Values)+len(values) == 0 || hashOf(helm.Values) == hashOf(values)
	sameInputs := sameValues && r.prepared.Chart.Version() == helm.Chart.Version
	if sameInputs || helm.deployed != nil && helm.countChangedObjects(rendered) == 0 {
		return rendered, nil
	}
	return r.render(ctx, rendered.environmentForRerender(), render.ReleaseInfo{Revision: helm.Revision + 1, Upgrade: true, Time: r.started.Truncate(time.Second)})
}

// renderAtHelmRevision renders with Helm's own revision number and time, so that pod templates and Secrets that contain
// them do not change. Helm takes the timestamp of an install before it renders, and that of an upgrade afterwards. So
// if a chart prints the time, this searches for the nearest second that reproduces Helm's output.
func (r renderer) renderAtHelmRevision(ctx context.Context, env render.Environment, helm adoption) (rendering, error) {
	stamped, err := r.render(ctx, env, helm.releaseInfo(0))
	if err != nil || !stamped.output.UsesRelease || helm.deployed == nil {
		return stamped, err
	}
	later, err := r.render(ctx, stamped.environmentForRerender(), helm.releaseInfo(maxHelmClockOffset))
	if err != nil {
		return rendering{}, err
	}
	timed := differingFields(stamped.desired, later.desired)
	matches := func(rendered rendering) bool {
		return timed.Intersection(differingFields(helm.deployed, rendered.desired)).Len() == 0
	}
	if matches(stamped) {
		return stamped, nil
	}
	for distance := time.Second; distance <= maxHelmClockOffset; distance += time.Second {
		for _, offset := range []time.Duration{distance, -distance} {
			rendered, err := r.render(ctx, stamped.environmentForRerender(), helm.releaseInfo(offset))
			if err != nil || matches(rendered) {
				return rendered, err
			}
		}
	}
	return stamped, nil
}

func differingFields(a, b *apply.Desired) sets.Set[string] {
	fields := sets.New[string]()
	for _, entry := range diff.Objects(a.Objects(), b.Objects(), nil) {
		for _, field := range entry.Fields {
			fields.Insert(entry.Object.String() + " " + field.Path)
		}
	}
	return fields
}
