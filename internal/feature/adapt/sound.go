package adapt

import (
	"context"
	"reflect"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// everywhere renders each case as it will be once the choices are written down: below the user's values.
func (l *lab) everywhere(ctx context.Context, choices []choice) ([]*view, error) {
	var rendered parallel.Once[string, *view]
	readsFacts := l.prepared.Needs() > topology.NeedNothing
	return parallel.Map(l.cases, func(on matrix.Case) (*view, error) {
		text := flow(tree(changesOn(on.Facts, choices)))
		same := text
		if readsFacts {
			same += on.Name
		}
		return rendered.Do(same, func() (*view, error) {
			values, err := l.prepared.Values.With([]render.StoredValues{{Name: "the computed values", Text: text}})
			if err != nil {
				return nil, err
			}
			prepared := *l.prepared
			prepared.Values = values
			return newView(ctx, &prepared, on)
		})
	})
}

// keepSound returns the choices with which the chart renders the same workloads as before in every case, and nothing
// more that an apiserver would refuse. It also returns those renders.
func (l *lab) keepSound(ctx context.Context, choices []choice) ([]choice, []*view) {
	sound := func(choices []choice) []*view {
		views, err := l.everywhere(ctx, choices)
		if err != nil || !slices.EqualFunc(views, l.before, l.interchangeable) || l.breaksObjects(views) {
			return nil
		}
		return views
	}
	if views := sound(choices); views != nil {
		return choices, views
	}
	var kept []choice
	views := l.before
	for _, c := range choices {
		more := append(slices.Clip(kept), c)
		if with := sound(more); with != nil {
			kept, views = more, with
		}
	}
	return kept, views
}

// interchangeable reports whether an upgrade could go from either view to the other, with the same workloads.
func (l *lab) interchangeable(a, b *view) bool {
	options := check.Options{Namespace: l.prepared.Spec.Namespace}
	return !a.replaces(b) && len(check.OnChange(a.Objects, b.Objects, options))+len(check.OnChange(b.Objects, a.Objects, options)) == 0
}

// breaksObjects reports whether an object has become one that an apiserver would refuse. A template behind a switch that
// is off by default has often not kept up with Kubernetes.
func (l *lab) breaksObjects(views []*view) bool {
	for _, i := range []int{l.oneNode, l.zones} {
		refused := l.refusals(l.before[i].without(views[i]), i)
		for _, finding := range l.refusals(views[i].without(l.before[i]), i) {
			if !slices.Contains(refused, finding) {
				return true
			}
		}
	}
	return false
}

// refusals returns the blocking findings that the apiserver itself would report, in the case at a position.
func (l *lab) refusals(objects []*manifest.Object, position int) []check.Finding {
	facts, options := l.cases[position].Facts, check.Options{Namespace: l.prepared.Spec.Namespace}
	findings, _ := check.Run(objects, facts, options) // The final check reports a failure.
	others := check.Warnings(objects, facts, options)
	return slices.DeleteFunc(findings, func(f check.Finding) bool { return !f.Blocking || slices.Contains(others, f) })
}

// without returns the objects that the other view does not have just so.
func (v *view) without(other *view) []*manifest.Object {
	theirs := map[manifest.ID]map[string]any{}
	for _, o := range other.Objects {
		theirs[o.ID()] = o.Object
	}
	return slices.DeleteFunc(slices.Clone(v.Objects), func(o *manifest.Object) bool { return reflect.DeepEqual(o.Object, theirs[o.ID()]) })
}
