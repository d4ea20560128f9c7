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

// counter counts the draws that are alike in one visit of a file.
type counter struct {
	file  string
	visit int
	alike string
}

func (g *Generator) count(call engine.Call, alike string) string {
	c := counter{call.File, call.Visit, alike}
	g.counts[c]++
	return strconv.Itoa(g.counts[c])
}

// sourceOf leaves out what an include is given. That often holds the name of the object, and a draw has to
// stay the same when its object is renamed.
func (g *Generator) sourceOf(call engine.Call, function string) (source Source, inUnnamedItem bool) {
	var names, sites, items, traits []string
	for _, step := range call.Path {
		names, sites = append(names, step.Name), append(sites, step.ID, step.Callee)
		for _, turn := range step.Turns {
			name, isNamed := itemName(turn.Key, turn.Element)
			if !isNamed {
				inUnnamedItem, name = true, accountName(turn.Element)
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
	origin := digest(append(sites, call.File, site)...)
	source.Site, source.Origin = shortDigest(site), digest(origin, g.count(call, origin))
	if len(items) > 0 {
		source.Item = shortDigest(items...)
	}
	const maxTraits = 8
	for _, trait := range traits[:min(len(traits), maxTraits)] {
		source.Traits = append(source.Traits, shortDigest(trait))
	}
	return source, inUnnamedItem
}

// itemName names one turn of a range by its key, or else by its element if that is text or has a name.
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

// accountName names an item that has no name by the fields that an account is usually known by, or returns "".
func accountName(element any) string {
	entry, _ := element.(map[string]any)
	for _, key := range []string{"username", "user", "login", "id"} {
		if name, isText := entry[key].(string); isText && name != "" {
			return name
		}
	}
	return ""
}

// traitsOf lists the scalars near the top of an item, as path=value, the shallowest first. Each starts with the
// item's name, so that items of different names have none in common.
func traitsOf(name string, item any) []string {
	type entry struct {
		path  string
		value any
	}
	// An item may hold the whole chart, or itself.
	const maxEntries = 200
	var traits []string
	queue := []entry{{name, item}}
	for i := 0; i < len(queue) && i < maxEntries; i++ {
		switch path, value := queue[i].path, queue[i].value; value := value.(type) {
		case chartutil.Values: // The chart's own dot or values, which say nothing of the item.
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
