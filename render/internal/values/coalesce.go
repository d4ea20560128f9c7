package values

import (
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/tree"
)

// coalescer follows Helm's rules to the letter, down to which maps end up shared, since charts have come to
// depend on them. A property test compares it with Helm.
type coalescer struct {
	version  helm.Version
	warnings []string
	// switches are the paths of the conditions and tags that were met.
	switches [][]string
	// off holds the path of each subchart that is off.
	off []string
}

// nullRule says what a null does to the default below it.
type nullRule bool

const (
	nullRemoves nullRule = true
	// nullStays is for a merge whose result is coalesced again later.
	nullStays nullRule = false
)

func (c *coalescer) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// coalesce returns a copy of given, filled in with the defaults of a chart and its subcharts.
func (c *coalescer) coalesce(root *chart.Chart, given map[string]any, nulls nullRule) (map[string]any, error) {
	values := map[string]any{}
	maps.Copy(values, tree.Copy(given))
	return values, c.fillChart(root, values, "", nulls)
}

// fillChart fills in the values of a chart. at is their path, with a dot after each key.
func (c *coalescer) fillChart(ch *chart.Chart, values map[string]any, at string, nulls nullRule) error {
	c.fillDefaults(ch, values, at, nulls)
	for _, subchart := range ch.Dependencies() {
		name := subchart.Name()
		nested, isMap := tableAt(values, name)
		if !isMap {
			return fmt.Errorf("the value of %s must be a map, since it holds the values of that subchart", at+name)
		}
		values[name] = nested
		c.passGlobals(values, nested, at+name+".")
		if err := c.fillChart(subchart, nested, at+name+".", nulls); err != nil {
			return err
		}
	}
	return nil
}

// tableAt returns the map under key, or a new one if there is no such key.
func tableAt(values map[string]any, key string) (table map[string]any, isMap bool) {
	value, found := values[key]
	if !found {
		return map[string]any{}, true
	}
	table, isMap = value.(map[string]any)
	return table, isMap
}

func (c *coalescer) fillDefaults(ch *chart.Chart, values map[string]any, at string, nulls nullRule) {
	for key, fallback := range tree.Copy(ch.Values) {
		value, given := values[key]
		table, isMap := value.(map[string]any)
		defaults, defaultIsMap := fallback.(map[string]any)
		switch {
		case !given && c.dropsNullDefaults(nulls):
			dropNulls(defaults)
			if fallback != nil {
				values[key] = fallback
			}
		case !given:
			values[key] = fallback
		case value == nil && nulls == nullRemoves:
			delete(values, key)
		case isMap && defaultIsMap:
			// A null that is meant for a subchart's default has to last until that is filled in.
			within := nulls
			if slices.ContainsFunc(ch.Dependencies(), func(subchart *chart.Chart) bool { return subchart.Name() == key }) {
				within = nullStays
			}
			if c.dropsNullDefaults(within) {
				dropNulls(defaults)
			}
			c.fillTable(table, defaults, at+key+".", within)
		case isMap && fallback != nil:
			c.warn("the value of %s is a map, but its default is not", at+key)
		}
	}
}

func (c *coalescer) dropsNullDefaults(nulls nullRule) bool {
	return c.version == helm.V4 && nulls == nullRemoves
}

func dropNulls(table map[string]any) {
	for key, value := range table {
		if value == nil {
			delete(table, key)
		} else if nested, isMap := value.(map[string]any); isMap {
			dropNulls(nested)
		}
	}
}

// fillTable adds to table what only defaults has. It also writes the nulls of table into defaults.
func (c *coalescer) fillTable(table, defaults map[string]any, at string, nulls nullRule) {
	if defaults == nil {
		return
	}
	var removed []string
	for key, value := range table {
		if value == nil {
			if nulls == nullRemoves && defaults[key] != nil {
				removed = append(removed, key)
			}
			defaults[key] = nil
		}
	}
	for key, fallback := range defaults {
		value, given := table[key]
		nested, isMap := value.(map[string]any)
		below, defaultIsMap := fallback.(map[string]any)
		switch {
		case !given:
			table[key] = fallback
		case isMap && defaultIsMap:
			c.fillTable(nested, below, at+key+".", nulls)
		case defaultIsMap:
			c.warn("the value of %s is no map, but its default is", at+key)
		case isMap && fallback != nil:
			c.warn("the value of %s is a map, but its default is not", at+key)
		}
	}
	for _, key := range removed {
		delete(table, key)
	}
}

// passGlobals puts a chart's globals over those of its subchart.
func (c *coalescer) passGlobals(parent, subchart map[string]any, at string) {
	at += chartutil.GlobalKey
	own, ownIsMap := tableAt(subchart, chartutil.GlobalKey)
	passed, passedIsMap := tableAt(parent, chartutil.GlobalKey)
	if !ownIsMap || !passedIsMap {
		c.warn("%s gets no values from its parent chart, since one of the two is no map", at)
		return
	}
	for key, value := range passed {
		existing, exists := own[key]
		below, existingIsMap := existing.(map[string]any)
		table, isMap := value.(map[string]any)
		switch {
		case exists && isMap != existingIsMap:
			c.warn("%s.%s is not taken from its parent chart, since only one of the two is a map", at, key)
		case isMap:
			table = maps.Clone(table)
			c.fillTable(table, below, at+"."+key+".", nullStays)
			own[key] = table
		default:
			own[key] = value
		}
	}
	subchart[chartutil.GlobalKey] = own
}
