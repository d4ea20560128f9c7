package generated

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/engine"
)

// ordinalKey groups the calls that are otherwise indistinguishable in one execution of a file.
type ordinalKey struct {
	file  string
	visit int
	alike string
}

// nextOrdinal numbers the calls that have the same key, starting at 1.
func (g *Generator) nextOrdinal(position engine.Call, alike string) string {
	key := ordinalKey{position.File, position.Visit, alike}
	g.counts[key]++
	return strconv.Itoa(g.counts[key])
}

// sourceOf describes where a call comes from. It ignores the arguments of includes, because those often contain the
// object's name, and a call has to keep its origin when the object is renamed.
func (g *Generator) sourceOf(position engine.Call, function string) (source Source, inUnnamedItem bool) {
	var names, sites, items, traits []string
	for _, step := range position.Path {
		names = append(names, step.Name)
		sites = append(sites, step.ID, step.Callee)
		for _, turn := range step.Turns {
			name, isNamed := itemName(turn.Key, turn.Element)
			if !isNamed {
				inUnnamedItem = true
				name = accountName(turn.Element)
			}
			if entry, isMap := turn.Element.(map[string]any); isMap {
				traits = traitsOf(name, entry)
			}
			if name == "" {
				name = strings.Join(traitsOf("", turn.Element), "\n")
			}
			items = append(items, name)
		}
	}

	source.Function = function
	name, _, _ := strings.Cut(function, " ")
	site := digest(slices.Concat([]string{name}, names, items)...)
	origin := digest(append(sites, position.File, site)...)
	source.Site = shortDigest(site)
	source.Origin = digest(origin, g.nextOrdinal(position, origin))
	if len(items) > 0 {
		source.Item = shortDigest(items...)
	}
	const maxTraits = 8
	for _, trait := range traits[:min(len(traits), maxTraits)] {
		source.Traits = append(source.Traits, shortDigest(trait))
	}
	return source, inUnnamedItem
}

// itemName identifies an iteration of a range by its key, or else by its element if that is a string or has a name.
func itemName(key, element any) (string, bool) {
	if named, isMap := element.(map[string]any); isMap {
		element = named["name"]
	}
	for _, name := range []any{key, element} {
		if name, isText := name.(string); isText {
			return name, true
		}
	}
	return "", false
}

// accountName identifies an item without a name by a field that usually names an account, or returns "".
func accountName(element any) string {
	entry, _ := element.(map[string]any)
	for _, key := range []string{"username", "user", "login", "id"} {
		if name, isText := entry[key].(string); isText && name != "" {
			return name
		}
	}
	return ""
}

// traitsOf lists the scalars near the top of an item as path=value, the shallowest first. They let an item be
// recognized after some of its fields have changed. Each starts with the item's name, so that items of different names
// share none.
func traitsOf(name string, item any) []string {
	type entry struct {
		path  string
		value any
	}
	// Bound the walk, since an item may contain the whole chart, or itself.
	const maxEntries = 200
	var traits []string
	queue := []entry{{name, item}}
	for i := 0; i < len(queue) && i < maxEntries; i++ {
		switch path, value := queue[i].path, queue[i].value; value := value.(type) {
		case chartutil.Values: // The chart's root context or values, which say nothing about the item.
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				queue = append(queue, entry{path + "." + key, value[key]})
			}
		case []any:
			for _, nested := range value {
				queue = append(queue, entry{path, nested})
			}
		case string, bool, int, int64, float64:
			traits = append(traits, fmt.Sprint(path, "=", value))
		}
	}
	return traits
}
