package values

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/tree"
)

// enableSubcharts replaces a chart's subcharts with one for each dependency that its condition and tags enable, named
// by its alias. It then does the same for each subchart. prefix is the path of the chart's values, with a dot after
// each key.
func (c *coalescer) enableSubcharts(ch *chart.Chart, given map[string]any, prefix string) error {
	dependencies := ch.Metadata.Dependencies
	if dependencies == nil {
		return nil
	}
	ch.SetDependencies(c.applyAliases(ch)...)

	// For a subchart, Helm merges its defaults into the top level of all values here, and not under its name. So they
	// cannot decide a condition, whose path starts at the root, but they can set tags.
	scratch := &coalescer{version: c.version}
	values, err := scratch.coalesce(ch, given, nullRemoves)
	if err != nil {
		return err
	}
	disabled := map[string]bool{}
	for _, d := range dependencies {
		d.Enabled = c.isEnabled(d, values, prefix)
		disabled[d.Name] = disabled[d.Name] || !d.Enabled
		c.recordConditions(d, prefix)
	}
	enabled := slices.DeleteFunc(slices.Clone(ch.Dependencies()), func(subchart *chart.Chart) bool { return disabled[subchart.Name()] })
	for _, subchart := range enabled {
		if err := c.enableSubcharts(subchart, values, prefix+subchart.Name()+"."); err != nil {
			return err
		}
	}
	ch.Metadata.Dependencies = nil
	for _, d := range dependencies {
		if !disabled[d.Name] {
			ch.Metadata.Dependencies = append(ch.Metadata.Dependencies, d)
		}
	}
	ch.SetDependencies(enabled...)
	return nil
}

// applyAliases returns the subcharts that Chart.yaml does not list, followed by a copy for each dependency that it does
// list. It renames the dependencies to their aliases.
func (c *coalescer) applyAliases(ch *chart.Chart) []*chart.Chart {
	satisfies := func(subchart *chart.Chart, d *chart.Dependency) bool {
		return subchart.Name() == d.Name && chartutil.IsCompatibleRange(d.Version, subchart.Metadata.Version)
	}
	subcharts := slices.DeleteFunc(slices.Clone(ch.Dependencies()), func(subchart *chart.Chart) bool {
		return slices.ContainsFunc(ch.Metadata.Dependencies, func(d *chart.Dependency) bool { return satisfies(subchart, d) })
	})
	for _, d := range ch.Metadata.Dependencies {
		i := slices.IndexFunc(ch.Dependencies(), func(subchart *chart.Chart) bool { return satisfies(subchart, d) })
		d.Name = cmp.Or(d.Alias, d.Name)
		if i >= 0 {
			subcharts = append(subcharts, c.copyAs(ch.Dependencies()[i], d.Name))
		}
	}
	return subcharts
}

// copyAs copies a subchart under a new name. In Helm 3, the copies share their own subcharts and their list of
// dependencies.
func (c *coalescer) copyAs(subchart *chart.Chart, name string) *chart.Chart {
	copied := *subchart
	copied.Metadata = new(*subchart.Metadata)
	if c.version == helm.V4 {
		copied.Metadata = withOwnDependencies(subchart.Metadata)
		copied.SetDependencies()
		for _, nested := range subchart.Dependencies() {
			copied.AddDependency(new(*nested))
		}
	}
	copied.Metadata.Name = name
	return &copied
}

func (c *coalescer) recordConditions(d *chart.Dependency, prefix string) {
	for condition := range strings.SplitSeq(strings.TrimSpace(d.Condition), ",") {
		if condition != "" {
			c.conditionPaths = append(c.conditionPaths, strings.Split(prefix+condition, "."))
		}
	}
	for _, tag := range d.Tags {
		c.conditionPaths = append(c.conditionPaths, []string{"tags", tag})
	}
	if !d.Enabled {
		c.disabled = append(c.disabled, prefix+d.Name)
	}
}

// isEnabled follows the first of a dependency's conditions that has a value. If none has, the dependency is disabled
// when one of its tags is false and none is true.
func (c *coalescer) isEnabled(d *chart.Dependency, values chartutil.Values, prefix string) bool {
	for condition := range strings.SplitSeq(strings.TrimSpace(d.Condition), ",") {
		value, err := values.PathValue(prefix + condition)
		if condition == "" || err != nil {
			continue
		}
		if on, isBool := value.(bool); isBool {
			return on
		}
		c.warn("%s is the condition of subchart %s, but is neither true nor false", prefix+condition, d.Name)
	}

	tags, _ := values["tags"].(map[string]any)
	var anyTrue, anyFalse bool
	for _, tag := range d.Tags {
		value, isSet := tags[tag]
		anyTrue = anyTrue || value == true
		anyFalse = anyFalse || value == false
		if isSet && !tree.Is[bool](value) {
			c.warn("tags.%s is a tag of subchart %s, but is neither true nor false", tag, d.Name)
		}
	}
	return anyTrue || !anyFalse
}

// importValues merges the defaults of each chart's subcharts into its own. With the lowest precedence, it also merges
// in the values that its dependencies name under import-values.
func (c *coalescer) importValues(ch *chart.Chart) error {
	for _, subchart := range ch.Dependencies() {
		if err := c.importValues(subchart); err != nil {
			return err
		}
	}
	if ch.Metadata.Dependencies == nil {
		return nil
	}
	defaults, err := c.coalesce(ch, nil, nullStays)
	if err != nil {
		return err
	}
	imported := map[string]any{}
	for _, d := range ch.Metadata.Dependencies {
		if err := c.importFrom(d, defaults, imported); err != nil {
			return err
		}
	}
	if len(imported) > 0 {
		defaults = tree.Copy(defaults) // imported shares maps with the original.
		c.fillMap(defaults, imported, "", nullStays)
	}
	ch.Values = defaults
	return nil
}

// importFrom adds to imported the parts of defaults that one dependency's import-values name.
func (c *coalescer) importFrom(d *chart.Dependency, defaults chartutil.Values, imported map[string]any) error {
	entries := d.ImportValues
	d.ImportValues = nil
	for _, entry := range entries {
		child, parent, isValid := importPaths(entry)
		if !isValid {
			continue
		}
		// Templates see the entries in this form, under .Chart.Dependencies.
		d.ImportValues = append(d.ImportValues, map[string]string{"child": child, "parent": parent})
		exported, err := defaults.Table(d.Name + "." + child)
		if err != nil {
			c.warn("subchart %s has no map %s to import", d.Name, child)
			continue
		}
		c.fillMap(imported, nestUnder(parent, exported), "", nullStays)
		// Imported maps are shared, as in Helm, so a later entry can write into the source of an earlier one.
		if hasCycle(imported, nil) {
			return fmt.Errorf("the import-values of subchart %s put the map %s inside itself, at %s", d.Name, child, parent)
		}
	}
	return nil
}

// hasCycle reports whether a map contains itself. above holds the addresses of the maps that enclose entries.
func hasCycle(entries map[string]any, above []uintptr) bool {
	address := reflect.ValueOf(entries).Pointer()
	if slices.Contains(above, address) {
		return true
	}
	above = append(above, address)
	for _, value := range entries {
		nested, isMap := value.(map[string]any)
		if isMap && hasCycle(nested, above) {
			return true
		}
	}
	return false
}

func importPaths(entry any) (child, parent string, isValid bool) {
	switch entry := entry.(type) {
	case string:
		return "exports." + entry, ".", true
	case map[string]any:
		return fmt.Sprint(entry["child"]), fmt.Sprint(entry["parent"]), true
	}
	return "", "", false
}

// nestUnder puts entries at a path of keys that are separated by dots. The path "." is the top level.
func nestUnder(path string, entries map[string]any) map[string]any {
	if path == "." {
		return entries
	}
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		entries = map[string]any{key: entries}
	}
	return entries
}
