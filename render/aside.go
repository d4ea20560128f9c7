package render

import (
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// aside keeps from Helm the defaults that nothing overrides or reads while values are coalesced. Helm would
// copy them five times over by reflection, which for many charts takes longer than their templates do.
type aside struct {
	// involved holds the keys, at any depth, that coalescing acts on.
	involved map[string]bool
	// defaults holds each chart's values by a marker in its Raw, which Helm's aliases of it share.
	defaults map[*chart.File]map[string]any
}

func setAside(root *chart.Chart, user map[string]any) aside {
	charts := allCharts(root)
	a := aside{involved: map[string]bool{}, defaults: map[*chart.File]map[string]any{}}
	// What a chart has under these keys is meant for other charts.
	shared := map[string]bool{chartutil.GlobalKey: true, "tags": true}
	for _, c := range charts {
		for _, subchart := range c.Dependencies() {
			shared[subchart.Name()] = true
		}
		for _, dependency := range c.Metadata.Dependencies {
			if len(dependency.ImportValues) > 0 {
				return aside{}
			}
			shared[dependency.Name], shared[dependency.Alias] = true, true
			for _, key := range strings.FieldsFunc(dependency.Condition, func(r rune) bool { return r == '.' || r == ',' }) {
				a.involved[strings.TrimSpace(key)] = true
			}
		}
	}
	a.involve(user)
	for _, c := range charts {
		for key := range shared {
			a.involve(map[string]any{key: c.Values[key]})
		}
	}
	for _, c := range charts {
		a.defaults[c.Raw[0]], c.Values = c.Values, a.kept(c.Values)
	}
	return a
}

func (a aside) involve(values map[string]any) {
	for key, value := range values {
		nested, _ := value.(map[string]any)
		a.involved[key] = true
		a.involve(nested)
	}
}

// isKept is true of any null, since whether that survives depends on the chart's place in the tree.
func (a aside) isKept(key string, value any) bool { return a.involved[key] || value == nil }

func (a aside) kept(defaults map[string]any) map[string]any {
	kept := map[string]any{}
	for key, value := range defaults {
		if nested, isMap := value.(map[string]any); isMap && a.involved[key] {
			kept[key] = a.kept(nested)
		} else if a.isKept(key, value) {
			kept[key] = value
		}
	}
	return kept
}

func (a aside) putBack(c *chart.Chart, values map[string]any) {
	a.fill(values, a.defaults[c.Raw[0]])
	for _, subchart := range c.Dependencies() {
		if nested, isMap := values[subchart.Name()].(map[string]any); isMap {
			a.putBack(subchart, nested)
		}
	}
}

func (a aside) fill(values, defaults map[string]any) {
	for key, value := range defaults {
		if !a.isKept(key, value) {
			values[key] = copyTree(value)
		} else if nested, isMap := values[key].(map[string]any); isMap {
			below, _ := value.(map[string]any)
			a.fill(nested, below)
		}
	}
}
