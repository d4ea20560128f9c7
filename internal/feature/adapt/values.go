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

// named reports whether its last name holds one of the words, in any letter case. Names only say what is worth
// trying: a render decides what a value does.
func (k key) named(words ...string) bool { return len(k) > 0 && k[len(k)-1:].mentions(words...) }

// mentions is named for any of its names.
func (k key) mentions(words ...string) bool {
	lower := strings.ToLower(k.path())
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(lower, word) })
}

// in returns what the key holds among values. It is not settable below a list or a scalar.
func (k key) in(values map[string]any) (held any, exists, settable bool) {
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

// value is one that the templates read, with what it holds now. That is nil for one which values.yaml leaves out.
type value struct {
	key
	now any
}

// isEmpty is what a template's `if` takes for false.
func (v value) isEmpty() bool {
	switch now := v.now.(type) {
	case map[string]any:
		return len(now) == 0
	case []any:
		return len(now) == 0
	case string:
		return now == ""
	}
	number, isNumber := v.number()
	return v.now == nil || v.now == false || isNumber && number == 0
}

func (v value) number() (int, bool) {
	switch now := v.now.(type) {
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

// isSwitch reports whether it is a boolean, or is left out and named like one.
func (v value) isSwitch() bool {
	_, isBool := v.now.(bool)
	return isBool || v.now == nil && v.named("enable", "create")
}

// readValues lists what the templates read. A map that they take whole counts with all of its keys.
func (l *lab) readValues(ctx context.Context) ([]value, error) {
	prepared, err := l.changed(nil)
	if err != nil {
		return nil, err
	}
	spec := prepared.Spec
	in := render.Input{Chart: prepared.Chart, Values: prepared.Values, Name: spec.Name, Namespace: spec.Namespace, Environment: l.cases[l.zones].Environment}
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
		now, _, settable := k.in(merged)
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

// below lists the values that are directly below a key.
func (l *lab) below(parent key) []value {
	return slices.DeleteFunc(slices.Clone(l.values), func(v value) bool { return !slices.Equal(v.parent(), parent) })
}

// isUsers reports whether the user's values set a key, or remove what holds it.
func (l *lab) isUsers(k key) bool {
	return slices.ContainsFunc(l.before, func(v *view) bool {
		for end := range k {
			if held, exists, _ := k[:end+1].in(v.userValues); exists && (held == nil || end == len(k)-1) {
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

// tree returns changes as values. A later one wins.
func tree(changes []change) map[string]any {
	values := map[string]any{}
	for _, c := range changes {
		table := values
		for _, name := range c.parent() {
			// A copy, since the map may be an earlier change's.
			next := map[string]any{}
			maps.Copy(next, untyped.Map(table[name]))
			table[name], table = next, next
		}
		table[c.key[len(c.key)-1]] = c.to
	}
	return values
}
