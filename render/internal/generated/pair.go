package generated

import (
	"slices"
	"strings"
)

// occupant is a value in a field: one that lands there now, or one that is remembered there.
type occupant struct {
	// key is the store's for a remembered value, and the path of format 1 for a draw.
	key   string
	shape shape
	Source
	Place
}

// occupants lists the values that are remembered in each field, or those that formerly were.
func (s Store) occupants(former bool) map[Field][]occupant {
	byField := map[Field][]occupant{}
	for _, key := range s.keys() {
		value := s[key]
		for _, place := range value.Places {
			if place.Former == former {
				byField[place.Field] = append(byField[place.Field], occupant{key, value.shape(), value.Source, place})
			}
		}
	}
	return byField
}

func occupantsOf(arrivals []arrival) []occupant {
	occupants := make([]occupant, len(arrivals))
	for i, a := range arrivals {
		occupants[i] = occupant{a.draw.path, a.draw.shape(), a.draw.Source, a.Place}
	}
	return occupants
}

// canContinue reports whether o can take the value of another. If a function changes, its old value is kept
// only where it can be seen to stay the same.
func (o occupant) canContinue(other occupant) bool {
	printsAlike := !o.Transformed && !other.Transformed && o.Form == other.Form && o.Layers == other.Layers
	return o.shape == other.shape && (o.Function == other.Function || o.Function == "" || other.Function == "" || printsAlike)
}

func (o occupant) isOtherItem(other occupant) bool {
	return o.Item != "" && other.Item != "" && o.Item != other.Item
}

// mayBeSameItem is also true of two items without names that have a field in common.
func (o occupant) mayBeSameItem(other occupant) bool {
	return !o.isOtherItem(other) || slices.ContainsFunc(o.Traits, func(trait string) bool { return slices.Contains(other.Traits, trait) })
}

// clue is something by which a value is known among the others in its field.
type clue struct {
	of func(occupant) []string
	// weak is set for one that does not outweigh being drawn for another item of a range.
	weak bool
	// needsLine is set for one that does not outweigh other text next to the value.
	needsLine bool
}

// clues are in order of trust. What the field's reader goes by comes first: the text next to the value.
var clues = []clue{
	{of: func(occupant) []string { return []string{"the only one"} }},
	{of: func(o occupant) []string { return []string{o.Line} }},
	{of: func(o occupant) []string { return []string{onlyIf(o.Traits != nil, o.Site+strings.Join(o.Traits, ""))} }},
	{of: func(o occupant) []string { return []string{onlyIf(o.Item != "", o.Site+o.Order)} }},
	{of: func(o occupant) []string { return []string{o.Item} }},
	{of: occupant.traits, needsLine: true},
	{of: func(o occupant) []string { return []string{o.Above} }, weak: true},
	{of: func(o occupant) []string { return []string{o.Site + o.Order} }},
	{of: func(o occupant) []string { return []string{o.Origin} }},
	{of: func(o occupant) []string { return []string{o.Function + o.Item + o.Order} }, weak: true},
	{of: func(o occupant) []string { return []string{o.Function + o.Order} }},
	{of: func(o occupant) []string { return []string{o.key} }, weak: true},
}

// traits tell of an item without a name in which something else has changed.
func (o occupant) traits() []string {
	traits := make([]string, len(o.Traits))
	for i, trait := range o.Traits {
		traits[i] = trait + o.Function + o.Order
	}
	return traits
}

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// pair tells which of a field's earlier occupants each of the present ones continues, by their indexes.
func pair(present, earlier []occupant) map[int]int {
	pairs, taken := map[int]int{}, map[int]bool{}
	join := func(i, j int, weak bool) {
		_, paired := pairs[i]
		if !paired && !taken[j] && present[i].canContinue(earlier[j]) && (!weak || !present[i].isOtherItem(earlier[j])) {
			pairs[i], taken[j] = j, true
		}
	}
	for _, c := range clues {
		if len(pairs) == min(len(present), len(earlier)) {
			return pairs
		}
		// A clue counts only if one occupant on each side has it.
		now, before := uniqueBy(present, c.of), uniqueBy(earlier, c.of)
		for i, o := range present {
			var candidates []int
			for _, text := range c.of(o) {
				_, isUnique := now[shaped{o.shape, text}]
				if j, found := before[shaped{o.shape, text}]; found && isUnique {
					candidates = append(candidates, j)
				}
			}
			// Two users who exchange their roles have traits that point both ways.
			candidates = slices.Compact(candidates)
			if len(candidates) == 1 && (!c.needsLine || o.Line == earlier[candidates[0]].Line) {
				join(i, candidates[0], c.weak)
			}
		}
	}

	// One value is left over on each side where all that told of it has changed at once.
	left, leftEarlier := map[shape][]int{}, map[shape][]int{}
	for i, o := range present {
		if _, paired := pairs[i]; !paired {
			left[o.shape] = append(left[o.shape], i)
		}
	}
	for j, o := range earlier {
		if !taken[j] {
			leftEarlier[o.shape] = append(leftEarlier[o.shape], j)
		}
	}
	for s, indexes := range left {
		if len(indexes) == 1 && len(leftEarlier[s]) == 1 {
			join(indexes[0], leftEarlier[s][0], true)
		}
	}
	return pairs
}

type shaped struct {
	shape shape
	clue  string
}

func uniqueBy(occupants []occupant, cluesOf func(occupant) []string) map[shaped]int {
	unique, seen := map[shaped]int{}, map[shaped]bool{}
	for i, o := range occupants {
		for _, text := range cluesOf(o) {
			key := shaped{o.shape, text}
			if text != "" && !seen[key] {
				unique[key] = i
			} else {
				delete(unique, key)
			}
			seen[key] = true
		}
	}
	return unique
}
