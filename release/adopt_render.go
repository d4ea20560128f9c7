package release

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/diff"
	"github.com/topoform/topoform/internal/helmrelease"
	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/render"
)

// helmRenderTime bounds how far from a revision's timestamp Helm may have run its templates.
const helmRenderTime = 15 * time.Second

// renderByItsRules renders by the rules of the Helm that made the release, unless the user has chosen.
//
// Before 4.2, Helm 4 kept null defaults as Helm 3 does, and a release does not say which version made it. So
// where Helm 4's would change objects, both are tried.
func (p *proposal) renderByItsRules(ctx context.Context, helm *helmrelease.Release, printed *apply.Desired) error {
	if p.prepared.Spec.Helm != 0 || !helm.ByHelm4 {
		return p.renderAdoption(ctx, helm, printed)
	}
	generated := p.env.Generated
	changesUnder := func(rules render.Helm) (int, error) {
		p.env.Helm, p.env.Generated = rules, generated
		if err := p.renderAdoption(ctx, helm, printed); err != nil || printed == nil {
			return 0, err
		}
		return len(slices.DeleteFunc(diff.Objects(printed.Objects(), p.desired.Objects(), nil), func(entry diff.Entry) bool { return !notACRD(entry) })), nil
	}
	under4, err := changesUnder(render.Helm4)
	if err != nil || under4 == 0 {
		return err
	}
	if under3, err := changesUnder(render.Helm3); err == nil && under3 < under4 {
		return nil
	}
	_, err = changesUnder(render.Helm4)
	return err
}

// renderAdoption moves revision and time on from Helm's only if chart or values change what is rendered.
func (p *proposal) renderAdoption(ctx context.Context, helm *helmrelease.Release, printed *apply.Desired) error {
	if err := p.renderAsHelmDid(ctx, helm, printed); err != nil || !p.output.UsesRelease {
		return err
	}
	sameInputs := p.prepared.Chart.Version() == helm.Chart.Version &&
		(len(helm.Values)+len(p.output.UserValues) == 0 || hashOf(helm.Values) == hashOf(p.output.UserValues))
	if sameInputs || printed != nil && !slices.ContainsFunc(diff.Objects(printed.Objects(), p.desired.Objects(), nil), notACRD) {
		return nil
	}
	return p.render(ctx, render.ReleaseInfo{Revision: helm.Revision + 1, Upgrade: true, Time: p.started.Truncate(time.Second)})
}

// notACRD leaves out the crds/ folder, which Helm's manifest lacks.
func notACRD(entry diff.Entry) bool {
	return entry.Object.Kind != kinds.CRD.Kind
}

// renderAsHelmDid renders at Helm's own revision and time, which keeps the pod templates and Secrets that
// mention them as they are. Helm stamps an install before it renders and an upgrade after, so where a
// chart prints the time, the nearest second is sought that gives what Helm printed.
func (p *proposal) renderAsHelmDid(ctx context.Context, helm *helmrelease.Release, printed *apply.Desired) error {
	renderAt := func(offset time.Duration) error {
		return p.render(ctx, render.ReleaseInfo{Revision: helm.Revision, Upgrade: helm.Revision > 1, Time: helm.LastDeployed.Add(offset)})
	}
	if err := renderAt(0); err != nil || !p.output.UsesRelease || printed == nil {
		return err
	}
	stamped := p.desired
	if err := renderAt(helmRenderTime); err != nil {
		return err
	}
	timed := differingFields(stamped, p.desired)
	if timed.Intersection(differingFields(printed, stamped)).Len() == 0 {
		return renderAt(0)
	}
	for distance := time.Second; distance <= helmRenderTime; distance += time.Second {
		for _, offset := range []time.Duration{distance, -distance} {
			if err := renderAt(offset); err != nil || timed.Intersection(differingFields(printed, p.desired)).Len() == 0 {
				return err
			}
		}
	}
	return renderAt(0)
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
