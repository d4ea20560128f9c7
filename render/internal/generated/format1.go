package generated

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/engine"
)

// A record of format 1 has each value under the path of its draw, and knows no places. Golden files of
// format 1 hold values that are seeded with that path. So none of this may change.

// pathOf returns the file, a digest of the includes on the way and of the text that they were given, and a count.
func (g *Generator) pathOf(call engine.Call, function string) string {
	file, includes := call.File, call.Path[:len(call.Path)-1]
	if call.OfValues {
		file, includes = call.File+"/result", slices.Concat([]engine.Step{{Callee: call.File + "/_template"}}, includes)
	}
	parts, given := []string{siteInPath(call.Path[len(call.Path)-1]), function}, []string(nil)
	for _, step := range slices.Backward(includes) {
		parts, given = append(parts, siteInPath(step), step.Callee), append(given, textArguments(step.Dot))
	}
	group := file + "#" + digest(parts...)
	if strings.Join(given, "") != "" {
		group += "/" + digest(given...)
	}
	return group + "#" + g.count(call, group)
}

func siteInPath(step engine.Step) string {
	site := step.Name
	for _, turn := range step.Turns {
		if name, isNamed := itemName(turn.CurrentKey, turn.Current); isNamed {
			site += fmt.Sprintf("[%q]", name)
		} else {
			site += "[]"
		}
	}
	return site
}

// textArguments returns the text that an include is given, and nothing that is nested deeper.
func textArguments(dot any) string {
	var texts []string
	switch dot := dot.(type) {
	case string:
		return dot
	case []any:
		for _, item := range dot {
			if text, isText := item.(string); isText {
				texts = append(texts, text)
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(dot)) {
			if text, isText := dot[key].(string); isText {
				texts = append(texts, key+"="+text)
			}
		}
	}
	return strings.Join(texts, "\n")
}

func (v Value) isFormat1() bool { return v.Function == "" }

// isUnlocated is true of a value of format 1 that was visible nowhere. It may be in any field, transformed.
func (v Value) isUnlocated() bool { return v.Text != "" && v.isFormat1() && len(v.Places) == 0 }

func (s Store) has(matches func(Value) bool) bool {
	return slices.ContainsFunc(s.keys(), func(key string) bool { return matches(s[key]) })
}

// Locate gives the values of format 1 the places in which they are visible in objects, which were rendered
// with them.
func (s Store) Locate(objects []*manifest.Object, namespace string) Store {
	unlocated := map[string]Content{}
	for _, key := range s.keys() {
		if s[key].isUnlocated() {
			unlocated[key] = s[key].Content
		}
	}
	if len(unlocated) == 0 {
		return s
	}
	located := s.clone()
	for key, landings := range newSnapshot(objects, namespace).search(unlocated) {
		var places []Place
		for _, l := range landings {
			places = append(places, l.Place)
		}
		located[key] = located[key].movedTo(places, anyField)
	}
	return located
}
