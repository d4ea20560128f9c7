package generated

import (
	"slices"
	"strings"
)

// fieldValue is one generated value in a field, either in the current render or in the Store. A field such as a
// configuration file can hold many.
type fieldValue struct {
	// key is the Store's key for a stored value, and the key of format 1 for a call.
	key   string
	shape shape
	Source
	Place
}

// valuesByField lists the stored values by their current places, or by their former ones.
func (s Store) valuesByField(former bool) map[Field][]fieldValue {
	byField := map[Field][]fieldValue{}
	for _, key := range s.keys() {
		value := s[key]
		for _, place := range value.Places {
			if place.Former == former {
				byField[place.Field] = append(byField[place.Field], fieldValue{key, value.shape(), value.Source, place})
			}
		}
	}
	return byField
}

func fieldValuesOf(uses []callUse) []fieldValue {
	values := make([]fieldValue, len(uses))
	for i, u := range uses {
		values[i] = fieldValue{u.call.format1Key, u.call.shape(), u.call.Source, u.Place}
	}
	return values
}

// canInherit reports whether v can take over the value of other. If the generator function has changed, that is allowed
// only where the field would visibly keep the same text.
func (v fieldValue) canInherit(other fieldValue) bool {
	printsAlike := !v.Transformed && !other.Transformed && v.Form == other.Form && v.Layers == other.Layers
	return v.shape == other.shape && (v.Function == other.Function || v.Function == "" || other.Function == "" || printsAlike)
}

func (v fieldValue) isOtherItem(other fieldValue) bool {
	return v.Item != "" && other.Item != "" && v.Item != other.Item
}

// mayBeSameItem is also true of two unnamed items of a range that have a trait in common.
func (v fieldValue) mayBeSameItem(other fieldValue) bool {
	return !v.isOtherItem(other) || slices.ContainsFunc(v.Traits, func(trait string) bool { return slices.Contains(other.Traits, trait) })
}

// matchRule is one way to recognize a value among the others in its field.
type matchRule struct {
	// keys returns what two values must have in common. An empty key matches nothing.
	keys func(fieldValue) []string
	// weak is set if the rule must not match values that were generated for different items of a range.
	weak bool
	// needsLine is set if the rule also requires the same text around the value on its line.
	needsLine bool
}

// matchRules are tried in order. The text next to a value comes early, because that is how the program that reads the
// field identifies the value.
var matchRules = []matchRule{
	{keys: func(fieldValue) []string { return []string{"the only one"} }}, // Matches if each side has just one value of this shape.
	{keys: func(v fieldValue) []string { return []string{v.Line} }},
	{keys: func(v fieldValue) []string {
		return []string{onlyIf(v.Traits != nil, v.Site+strings.Join(v.Traits, ""))}
	}},
	{keys: func(v fieldValue) []string { return []string{onlyIf(v.Item != "", v.Site+v.Order)} }},
	{keys: func(v fieldValue) []string { return []string{v.Item} }},
	{keys: fieldValue.traitKeys, needsLine: true},
	{keys: func(v fieldValue) []string { return []string{v.Above} }, weak: true},
	{keys: func(v fieldValue) []string { return []string{v.Site + v.Order} }},
	{keys: func(v fieldValue) []string { return []string{v.Origin} }},
	{keys: func(v fieldValue) []string { return []string{v.Function + v.Item + v.Order} }, weak: true},
	{keys: func(v fieldValue) []string { return []string{v.Function + v.Order} }},
	{keys: func(v fieldValue) []string { return []string{v.key} }, weak: true},
}

// traitKeys recognizes an unnamed item in which some other field has changed.
func (v fieldValue) traitKeys() []string {
	traits := make([]string, len(v.Traits))
	for i, trait := range v.Traits {
		traits[i] = trait + v.Function + v.Order
	}
	return traits
}

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// matchValues decides which of the earlier values in a field each of the present values inherits. The result maps
// indexes of present to indexes of earlier.
func matchValues(present, earlier []fieldValue) map[int]int {
	m := matching{present: present, earlier: earlier, pairs: map[int]int{}, taken: map[int]bool{}}
	for _, rule := range matchRules {
		if len(m.pairs) == min(len(present), len(earlier)) {
			return m.pairs
		}
		m.matchByRule(rule)
	}
	m.matchLeftovers()
	return m.pairs
}

// matching is the state of matchValues.
type matching struct {
	present, earlier []fieldValue
	pairs            map[int]int
	// taken holds the indexes of earlier that are in pairs.
	taken map[int]bool
}

// matchByRule pairs the values that share a key which no other value on either side has.
func (m matching) matchByRule(rule matchRule) {
	uniqueNow, uniqueBefore := indexByUniqueKey(m.present, rule.keys), indexByUniqueKey(m.earlier, rule.keys)
	for i, value := range m.present {
		var candidates []int
		for _, text := range rule.keys(value) {
			key := matchKey{value.shape, text}
			_, isUnique := uniqueNow[key]
			if j, found := uniqueBefore[key]; found && isUnique {
				candidates = append(candidates, j)
			}
		}
		// The keys can point to several values, as when two users have exchanged their roles. That is no match.
		candidates = slices.Compact(candidates)
		if len(candidates) == 1 && (!rule.needsLine || value.Line == m.earlier[candidates[0]].Line) {
			m.tryPair(i, candidates[0], rule.weak)
		}
	}
}

// matchLeftovers pairs the last value of a shape on each side. Everything that identified it may have changed at once.
func (m matching) matchLeftovers() {
	leftNow, leftBefore := map[shape][]int{}, map[shape][]int{}
	for i, value := range m.present {
		if _, paired := m.pairs[i]; !paired {
			leftNow[value.shape] = append(leftNow[value.shape], i)
		}
	}
	for j, value := range m.earlier {
		if !m.taken[j] {
			leftBefore[value.shape] = append(leftBefore[value.shape], j)
		}
	}
	for s, indexes := range leftNow {
		if len(indexes) == 1 && len(leftBefore[s]) == 1 {
			m.tryPair(indexes[0], leftBefore[s][0], true)
		}
	}
}

func (m matching) tryPair(i, j int, weak bool) {
	_, paired := m.pairs[i]
	if paired || m.taken[j] || !m.present[i].canInherit(m.earlier[j]) || weak && m.present[i].isOtherItem(m.earlier[j]) {
		return
	}
	m.pairs[i] = j
	m.taken[j] = true
}

type matchKey struct {
	shape shape
	text  string
}

// indexByUniqueKey returns the index of each value by those of its keys that no other value has.
func indexByUniqueKey(values []fieldValue, keysOf func(fieldValue) []string) map[matchKey]int {
	unique, seen := map[matchKey]int{}, map[matchKey]bool{}
	for i, v := range values {
		for _, text := range keysOf(v) {
			key := matchKey{v.shape, text}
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
