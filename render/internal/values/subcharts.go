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

// enableSubcharts gives a chart a subchart for each dependency that its tags and condition leave on, under
// its alias, and does the same for those. at is the path of the chart's values, with a dot after each key.
func (c *coalescer) enableSubcharts(ch *chart.Chart, given map[string]any, at string) error {
	dependencies := ch.Metadata.Dependencies
	if dependencies == nil {
		return nil
	}
	ch.SetDependencies(c.aliased(ch)...)

	// Below the root, Helm fills in a subchart's defaults at the top of all values. So they decide no
	// condition, whose path starts at the root, but they can set tags.
	probe := &coalescer{version: c.version}
	values, err := probe.coalesce(ch, given, nullRemoves)
	if err != nil {
		return err
	}
	off := map[string]bool{}
	for _, d := range dependencies {
		d.Enabled = c.isEnabled(d, values, at)
		off[d.Name] = off[d.Name] || !d.Enabled
		c.noteSwitches(d, at)
	}
	enabled := slices.DeleteFunc(slices.Clone(ch.Dependencies()), func(subchart *chart.Chart) bool { return off[subchart.Name()] })
	for _, subchart := range enabled {
		if err := c.enableSubcharts(subchart, values, at+subchart.Name()+"."); err != nil {
			return err
		}
	}
	ch.Metadata.Dependencies = nil
	for _, d := range dependencies {
		if !off[d.Name] {
			ch.Metadata.Dependencies = append(ch.Metadata.Dependencies, d)
		}
	}
	ch.SetDependencies(enabled...)
	return nil
}

// aliased returns the subcharts that Chart.yaml does not list, and then a copy for each entry that it has.
// It renames the entries to their aliases.
func (c *coalescer) aliased(ch *chart.Chart) []*chart.Chart {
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

// copyAs copies a subchart under a name. In Helm 3 the copies share their own subcharts, and the entries for them.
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

func (c *coalescer) noteSwitches(d *chart.Dependency, at string) {
	for condition := range strings.SplitSeq(strings.TrimSpace(d.Condition), ",") {
		if condition != "" {
			c.switches = append(c.switches, strings.Split(at+condition, "."))
		}
	}
	for _, tag := range d.Tags {
		c.switches = append(c.switches, []string{"tags", tag})
	}
	if !d.Enabled {
		c.off = append(c.off, at+d.Name)
	}
}

// isEnabled goes by the first condition that is set. With none, a dependency is off if a tag of its is
// false and none is true.
func (c *coalescer) isEnabled(d *chart.Dependency, values chartutil.Values, at string) bool {
	for condition := range strings.SplitSeq(strings.TrimSpace(d.Condition), ",") {
		value, err := values.PathValue(at + condition)
		if condition == "" || err != nil {
			continue
		}
		if on, isBool := value.(bool); isBool {
			return on
		}
		c.warn("%s is the condition of subchart %s, but is neither true nor false", at+condition, d.Name)
	}

	tags, _ := values["tags"].(map[string]any)
	var anyTrue, anyFalse bool
	for _, tag := range d.Tags {
		value, isSet := tags[tag]
		anyTrue, anyFalse = anyTrue || value == true, anyFalse || value == false
		if isSet && !tree.Is[bool](value) {
			c.warn("tags.%s is a tag of subchart %s, but is neither true nor false", tag, d.Name)
		}
	}
	return anyTrue || !anyFalse
}

// importValues makes each chart's defaults take in those of its subcharts, and below them what the
// import-values of its dependencies name.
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
		entries := d.ImportValues
		d.ImportValues = nil
		for _, entry := range entries {
			child, parent, isValid := importPaths(entry)
			if !isValid {
				continue
			}
			// Templates see the entries in this form.
			d.ImportValues = append(d.ImportValues, map[string]string{"child": child, "parent": parent})
			if table, err := chartutil.Values(defaults).Table(d.Name + "." + child); err != nil {
				c.warn("subchart %s has no map %s to import", d.Name, child)
			} else {
				c.fillTable(imported, nestedAt(parent, table), "", nullStays)
			}
			// Imported maps are shared, as in Helm, so a later entry can write into an earlier one's source.
			if hasLoop(imported, nil) {
				return fmt.Errorf("the import-values of subchart %s put the map %s inside itself, at %s", d.Name, child, parent)
			}
		}
	}
	if len(imported) > 0 {
		defaults = tree.Copy(defaults) // imported has parts of them.
		c.fillTable(defaults, imported, "", nullStays)
	}
	ch.Values = defaults
	return nil
}

// hasLoop reports whether a map is found again below itself. above holds the maps that lead to table.
func hasLoop(table map[string]any, above []uintptr) bool {
	address := reflect.ValueOf(table).Pointer()
	if slices.Contains(above, address) {
		return true
	}
	above = append(above, address)
	for _, value := range table {
		nested, isMap := value.(map[string]any)
		if isMap && hasLoop(nested, above) {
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

// nestedAt puts table at a path of keys with dots between them. The path "." is the top.
func nestedAt(path string, table map[string]any) map[string]any {
	if path == "." {
		return table
	}
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		table = map[string]any{key: table}
	}
	return table
}
