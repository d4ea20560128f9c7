package generated

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/engine"
)

// A record of format 1 stores each value under a key that describes its call, and has no places. Golden files of format
// 1 contain values that are seeded with that key. So the way in which the key is computed must never change.

// format1KeyOf returns the file, a digest of the includes that led to the call and of their arguments, and an ordinal.
func (g *Generator) format1KeyOf(position engine.Call, function string) string {
	file, includes := position.File, position.Path[:len(position.Path)-1]
	if position.OfValues {
		file += "/result"
		includes = slices.Concat([]engine.Step{{Callee: position.File + "/_template"}}, includes)
	}
	parts, given := []string{siteInPath(position.Path[len(position.Path)-1]), function}, []string(nil)
	for _, step := range slices.Backward(includes) {
		parts = append(parts, siteInPath(step), step.Callee)
		given = append(given, textArguments(step.Dot))
	}
	group := file + "#" + digest(parts...)
	if strings.Join(given, "") != "" {
		group += "/" + digest(given...)
	}
	return group + "#" + g.nextOrdinal(position, group)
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

// textArguments returns the strings at the top level of an include's argument.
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

// isUnlocated reports whether the value is of format 1 and was not visible in any field. It may be transformed in any
// of them.
func (v Value) isUnlocated() bool { return v.Text != "" && v.isFormat1() && len(v.Places) == 0 }

func (s Store) containsFunc(matches func(Value) bool) bool {
	return slices.ContainsFunc(s.keys(), func(key string) bool { return matches(s[key]) })
}

// Locate returns the store with places for its values of format 1. It searches for them in objects, which must have
// been rendered with those values.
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
	for key, uses := range newSnapshot(objects, namespace).search(unlocated) {
		var places []Place
		for _, u := range uses {
			places = append(places, u.Place)
		}
		located[key] = located[key].movedTo(places, anyField)
	}
	return located
}
