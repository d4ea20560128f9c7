package adapt

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/render"
)

// key is the path of a value.
type key []string

func (k key) path() string { return strings.Join(k, ".") }

func (k key) parent() key { return k[:len(k)-1] }

func (k key) child(name string) key { return append(slices.Clip(k), name) }

// nameContains reports whether the key's last name contains one of the lower-case words, ignoring case. A name only
// marks a value as worth trying, and a render decides what the value does.
func (k key) nameContains(words ...string) bool {
	return len(k) > 0 && k[len(k)-1:].pathContains(words...)
}

// pathContains is nameContains for the whole path.
func (k key) pathContains(words ...string) bool {
	lower := strings.ToLower(k.path())
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) })
}

// lookUp returns the key's value. A key below a list or a scalar is not settable.
func (k key) lookUp(values map[string]any) (held any, exists, settable bool) {
	held, exists = values, true
	for _, name := range k {
		table, isMap := held.(map[string]any)
		if !isMap && held != nil {
			return nil, false, false
		}
		held, exists = table[name]
	}
	return held, exists, true
}

// value is a value that the templates read. current is nil if values.yaml does not have it.
type value struct {
	key
	current any
}

// isEmpty reports whether a template's `if` treats the value as false.
func (v value) isEmpty() bool {
	switch now := v.current.(type) {
	case map[string]any:
		return len(now) == 0
	case []any:
		return len(now) == 0
	case string:
		return now == ""
	}
	number, isNumber := v.number()
	return v.current == nil || v.current == false || isNumber && number == 0
}

func (v value) number() (int, bool) {
	switch now := v.current.(type) {
	case float64:
		return int(now), now == float64(int(now))
	case int64:
		return int(now), true
	case string:
		n, err := strconv.Atoi(now)
		return n, err == nil
	}
	return 0, false
}

// isSwitch reports whether the value is a boolean, or is unset and named like one.
func (v value) isSwitch() bool {
	_, isBool := v.current.(bool)
	return isBool || v.current == nil && v.nameContains("enable", "create")
}

// readValues lists the values that the templates read. A map that they use as a whole counts with all of its keys.
func (e *experimenter) readValues(ctx context.Context) ([]value, error) {
	prepared, err := e.prepareWith(nil)
	if err != nil {
		return nil, err
	}
	spec := prepared.Spec
	in := render.Input{Chart: prepared.Chart, Values: prepared.Values, Name: spec.Name, Namespace: spec.Namespace, Environment: e.cases[e.multiZone].Environment}
	merged, err := render.MergedValues(ctx, in)
	if err != nil {
		return nil, err
	}
	reads, err := render.Trace(ctx, in)
	if err != nil {
		return nil, err
	}

	var values []value
	var add func(k key, whole bool)
	add = func(k key, whole bool) {
		now, _, settable := k.lookUp(merged)
		if settable {
			values = append(values, value{k, now})
		}
		for name := range maps.Keys(untyped.Map(now)) {
			if whole {
				add(k.child(name), true)
			}
		}
	}
	for _, read := range reads.Values() {
		add(read.Path, read.Whole)
	}
	slices.SortFunc(values, func(a, b value) int { return slices.Compare(a.key, b.key) })
	return slices.CompactFunc(values, func(a, b value) bool { return slices.Equal(a.key, b.key) }), nil
}

// valuesBelow lists the values that are directly below a key.
func (e *experimenter) valuesBelow(parent key) []value {
	return slices.DeleteFunc(slices.Clone(e.values), func(v value) bool { return !slices.Equal(v.parent(), parent) })
}

// setByUser reports whether the user's values set a key, or remove one of its parents.
func (e *experimenter) setByUser(k key) bool {
	return slices.ContainsFunc(e.original, func(v *rendering) bool {
		for end := range k {
			if held, exists, _ := k[:end+1].lookUp(v.userValues); exists && (held == nil || end == len(k)-1) {
				return true
			}
		}
		return false
	})
}

// change gives a key another value.
type change struct {
	key
	to any
}

// valuesOf returns changes as a tree of values. If two set the same key, the later one wins.
func valuesOf(changes []change) map[string]any {
	values := map[string]any{}
	for _, c := range changes {
		table := values
		for _, name := range c.parent() {
			// Copy the map, since it may be the value of an earlier change.
			next := map[string]any{}
			maps.Copy(next, untyped.Map(table[name]))
			table[name] = next
			table = next
		}
		table[c.key[len(c.key)-1]] = c.to
	}
	return values
}
