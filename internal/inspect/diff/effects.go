package diff

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/manifest"
)

// Effect is an effect with a note on where it holds, such as a release and its cases.
type Effect struct {
	effect.Effect

	Note string
}

// effectGroup is one effect on several objects of a namespace.
type effectGroup struct {
	Effect

	objects []manifest.ID
}

// groupEffects merges the effects that differ only in their object, and puts the most severe first.
func groupEffects(effects []Effect) []effectGroup {
	var groups []effectGroup
	index := map[Effect]int{}
	for _, e := range slices.SortedStableFunc(slices.Values(effects), func(a, b Effect) int { return a.Compare(b.Effect) }) {
		key := e
		key.Object = manifest.ID{Namespace: e.Object.Namespace}
		if _, known := index[key]; !known {
			index[key] = len(groups)
			groups = append(groups, effectGroup{Effect: e})
		}
		groups[index[key]].objects = append(groups[index[key]].objects, e.Object)
	}
	return groups
}

// subject lists the objects, with each name passed through quote.
func (g effectGroup) subject(quote func(string) string) string {
	const most = 50
	var names []string
	for _, id := range g.objects[:min(len(g.objects), most)] {
		names = append(names, quote(id.String()))
	}
	if len(g.objects) > most {
		names = append(names, "and "+text.Count(len(g.objects)-most, "other"))
	}
	return strings.Join(names, ", ") + describeDetails(g.Object.Namespace, g.Note, "")
}
