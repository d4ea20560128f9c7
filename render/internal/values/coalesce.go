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

// coalescer merges values with defaults exactly as Helm does, including which maps end up shared, because charts depend
// on such details. A property test compares it with Helm.
type coalescer struct {
	version  helm.Version
	warnings []string
	// conditionPaths are the paths of all conditions and tags of dependencies. They count as read, though no template
	// reads them.
	conditionPaths [][]string
	// disabled holds the path of each subchart that is disabled.
	disabled []string
}

// nullRule says whether a null that the user gives removes the default for that key.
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

// fillChart adds the defaults of a chart and its subcharts to values. prefix is the path of values for messages, with a
// dot after each key.
func (c *coalescer) fillChart(ch *chart.Chart, values map[string]any, prefix string, nulls nullRule) error {
	c.fillDefaults(ch, values, prefix, nulls)
	for _, subchart := range ch.Dependencies() {
		name := subchart.Name()
		nested, isMap := mapAt(values, name)
		if !isMap {
			return fmt.Errorf("the value of %s must be a map, since it holds the values of that subchart", prefix+name)
		}
		values[name] = nested
		c.passGlobals(values, nested, prefix+name+".")
		if err := c.fillChart(subchart, nested, prefix+name+".", nulls); err != nil {
			return err
		}
	}
	return nil
}

// mapAt returns the map under key, or a new one if there is no such key.
func mapAt(values map[string]any, key string) (entries map[string]any, isMap bool) {
	value, found := values[key]
	if !found {
		return map[string]any{}, true
	}
	entries, isMap = value.(map[string]any)
	return entries, isMap
}

func (c *coalescer) fillDefaults(ch *chart.Chart, values map[string]any, prefix string, nulls nullRule) {
	for key, defaultValue := range tree.Copy(ch.Values) {
		value, given := values[key]
		entries, isMap := value.(map[string]any)
		defaults, defaultIsMap := defaultValue.(map[string]any)
		switch {
		case !given && c.dropsNullDefaults(nulls):
			dropNulls(defaults)
			if defaultValue != nil {
				values[key] = defaultValue
			}
		case !given:
			values[key] = defaultValue
		case value == nil && nulls == nullRemoves:
			delete(values, key)
		case isMap && defaultIsMap:
			// A null that is meant to remove a subchart's default must stay until that subchart's defaults are added.
			within := nulls
			if slices.ContainsFunc(ch.Dependencies(), func(subchart *chart.Chart) bool { return subchart.Name() == key }) {
				within = nullStays
			}
			if c.dropsNullDefaults(within) {
				dropNulls(defaults)
			}
			c.fillMap(entries, defaults, prefix+key+".", within)
		case isMap && defaultValue != nil:
			c.warn("the value of %s is a map, but its default is not", prefix+key)
		}
	}
}

func (c *coalescer) dropsNullDefaults(nulls nullRule) bool {
	return c.version == helm.V4 && nulls == nullRemoves
}

func dropNulls(entries map[string]any) {
	for key, value := range entries {
		if value == nil {
			delete(entries, key)
		} else if nested, isMap := value.(map[string]any); isMap {
			dropNulls(nested)
		}
	}
}

// fillMap adds to entries the keys that only defaults has. As in Helm, it also writes the nulls of entries into
// defaults.
func (c *coalescer) fillMap(entries, defaults map[string]any, prefix string, nulls nullRule) {
	if defaults == nil {
		return
	}
	var removed []string
	for key, value := range entries {
		if value == nil {
			if nulls == nullRemoves && defaults[key] != nil {
				removed = append(removed, key)
			}
			defaults[key] = nil
		}
	}
	for key, defaultValue := range defaults {
		value, given := entries[key]
		nested, isMap := value.(map[string]any)
		below, defaultIsMap := defaultValue.(map[string]any)
		switch {
		case !given:
			entries[key] = defaultValue
		case isMap && defaultIsMap:
			c.fillMap(nested, below, prefix+key+".", nulls)
		case defaultIsMap:
			c.warn("the value of %s is not a map, but its default is", prefix+key)
		case isMap && defaultValue != nil:
			c.warn("the value of %s is a map, but its default is not", prefix+key)
		}
	}
	for _, key := range removed {
		delete(entries, key)
	}
}

// passGlobals merges a chart's global values over those of its subchart.
func (c *coalescer) passGlobals(parent, subchart map[string]any, prefix string) {
	prefix += chartutil.GlobalKey
	own, ownIsMap := mapAt(subchart, chartutil.GlobalKey)
	passed, passedIsMap := mapAt(parent, chartutil.GlobalKey)
	if !ownIsMap || !passedIsMap {
		c.warn("%s gets no values from its parent chart, since one of the two is not a map", prefix)
		return
	}
	for key, value := range passed {
		existing, exists := own[key]
		below, existingIsMap := existing.(map[string]any)
		entries, isMap := value.(map[string]any)
		switch {
		case exists && isMap != existingIsMap:
			c.warn("%s.%s is not taken from its parent chart, since only one of the two is a map", prefix, key)
		case isMap:
			entries = maps.Clone(entries)
			c.fillMap(entries, below, prefix+"."+key+".", nullStays)
			own[key] = entries
		default:
			own[key] = value
		}
	}
	subchart[chartutil.GlobalKey] = own
}
