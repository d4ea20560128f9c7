package values

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/render/internal/reads"
	"github.com/topoform/topoform/render/internal/tree"
)

// Track starts to watch the values. What decides on subcharts, and what a schema requires, has been read already.
func (c Coalesced) Track() *reads.Tracker {
	tracker := reads.NewTracker(c.Values)
	for _, path := range c.switches {
		tracker.Keys(c.Values, path...)
	}
	trackChart(tracker, c.Chart, c.Values)
	return tracker
}

func trackChart(tracker *reads.Tracker, ch *chart.Chart, values map[string]any) {
	trackRequired(tracker, ch.Schema, values, ch.Values)
	for _, subchart := range ch.Dependencies() {
		nested, _ := values[subchart.Name()].(map[string]any)
		tracker.Copied(nested[chartutil.GlobalKey], values[chartutil.GlobalKey])
		trackChart(tracker, subchart, nested)
	}
}

// trackRequired counts a key with no default as read if any part of a schema requires one of its name.
func trackRequired(tracker *reads.Tracker, schema []byte, values, defaults map[string]any) {
	var document any
	if json.Unmarshal(schema, &document) != nil {
		return
	}
	required := map[any]bool{}
	for path, name := range tree.Scalars(document) {
		if len(path) > 1 && path[len(path)-2] == "required" {
			required[name] = true
		}
	}
	for path := range tree.Scalars(values) {
		for i, key := range path {
			if required[key] && tree.At(defaults, path[:i+1]) == nil {
				tracker.Keys(tree.At(values, path[:i]), key)
			}
		}
	}
}

// Usage is what the user gave to one render, beside the chart's defaults.
type Usage struct {
	given, defaults map[string]any
	givers          []giver
	off             []string
}

// Usage takes the user's values, and what they were merged to.
func (c Coalesced) Usage(u *User, merged map[string]any, compute Compute) (*Usage, error) {
	givers, err := u.givers(c.version, compute)
	if err != nil {
		return nil, err
	}
	defaults, err := (&coalescer{version: c.version}).coalesce(c.Chart, nil, nullRemoves)
	return &Usage{given: merged, defaults: defaults, givers: givers, off: c.off}, err
}

// Unused is a value that the user gave and that nothing has read.
type Unused struct {
	Path []string
	Origin
	// Known is set if the chart has a default for it.
	Known bool
	// Subchart is the one that it is for, if that is off.
	Subchart string
	// Nearest is the path that it may have been meant for.
	Nearest []string
	// MayBeSecret is set if Path must not be shown, since it may be a part of a credential.
	MayBeSecret bool
}

// Unused lists the values that could be left out with no change to a render that read what is in read. One that only
// repeats its default is not worth the mention.
func (u *Usage) Unused(read *reads.Tree) []Unused {
	var all []Unused
	for _, path := range u.unread(nil, read) {
		unused := Unused{Path: u.narrowed(path)}
		for _, g := range u.givers {
			if g.gives(unused.Path) {
				unused.Origin = g.origin(unused.Path)
			}
		}
		if unused.anchored {
			continue
		}
		_, unused.Known = u.defaultAt(path)
		if i := slices.IndexFunc(u.off, func(off string) bool { return strings.HasPrefix(strings.Join(path, ".")+".", off+".") }); i >= 0 {
			unused.Subchart = u.off[i]
		}
		if nearest := u.nearest(path, read); !unused.Known && nearest != nil {
			unused.Nearest = slices.Concat(nearest, unused.Path[len(path):])
		}
		unused.MayBeSecret = unused.followsCredential && !unused.Known && unused.Subchart == ""
		all = append(all, unused)
	}
	return all
}

// Used visits each path that the user gave and that was read, once for each layer or assignment that gives it.
func (u *Usage) Used(read *reads.Tree) iter.Seq2[[]string, Origin] {
	return func(yield func([]string, Origin) bool) {
		for _, g := range u.givers {
			for _, path := range readPaths(g.values, nil, read) {
				if origin := g.origin(path); !origin.anchored && !yield(path, origin) {
					return
				}
			}
		}
	}
}

// readPaths lists the paths below value, which is at the given path, that were read.
func readPaths(value any, path []string, read *reads.Tree) [][]string {
	var paths [][]string
	for _, key := range tree.Keys(value) {
		if below := append(slices.Clip(path), key); isRead(read, below) {
			child, _ := tree.Child(value, key)
			paths = append(append(paths, below), readPaths(child, below, read)...)
		}
	}
	return paths
}

// Uses reports whether a value that another render has left unused is given to this one too, from the same place,
// and is of use here.
func (u *Usage) Uses(other Unused, read *reads.Tree) bool {
	return slices.ContainsFunc(u.givers, func(g giver) bool { return g.gives(other.Path) && g.origin(other.Path) == other.Origin }) &&
		isRead(read, other.Path)
}

func isRead(read *reads.Tree, path []string) bool {
	for _, key := range path {
		if read == nil || read.Whole {
			break
		}
		child := read.Child(key)
		if child == nil && read.Listed {
			child = &reads.Tree{}
		}
		read = child
	}
	return read != nil
}

func (u *Usage) defaultAt(path []string) (any, bool) {
	return tree.Child(tree.At(u.defaults, path[:len(path)-1]), path[len(path)-1])
}

// unread lists the paths below one at which reading has stopped.
func (u *Usage) unread(path []string, read *reads.Tree) (paths [][]string) {
	if read != nil && read.Whole {
		return nil
	}
	below := func(key string) []string { return append(slices.Clip(path), key) }
	if items, isList := tree.At(u.given, path).([]any); isList {
		// An item has no key to misspell, but those within it have.
		for i := range items {
			paths = append(paths, u.unread(below(strconv.Itoa(i)), read.Child(strconv.Itoa(i)))...)
		}
		return paths
	}

	given, _ := tree.At(u.given, path).(map[string]any)
	decidesTest := read != nil && read.Tested && u.isEmptyWithoutUnread(path, read)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		fallback, hasDefault := u.defaultAt(below(key))
		defaults, _ := fallback.(map[string]any)
		switch {
		case isRead(read, []string{key}), len(defaults) > 0 && tree.Is[map[string]any](given[key]):
			paths = append(paths, u.unread(below(key), read.Child(key))...)
		case decidesTest, given[key] == nil && read != nil && read.Tested:
		case !hasDefault || !sameValue(given[key], fallback):
			paths = append(paths, below(key))
		}
	}
	return paths
}

// isEmptyWithoutUnread reports whether a map has only keys that the user gave and that nothing has read.
func (u *Usage) isEmptyWithoutUnread(path []string, read *reads.Tree) bool {
	given, _ := tree.At(u.given, path).(map[string]any)
	defaults, _ := tree.At(u.defaults, path).(map[string]any)
	for key, value := range given {
		if value != nil && read.Child(key) != nil {
			return false
		}
	}
	if isInList(u.given, path) { // A list replaces its default whole.
		return true
	}
	for key := range defaults {
		if value, isGiven := given[key]; !isGiven || value != nil {
			return false
		}
	}
	return true
}

func isInList(values map[string]any, path []string) bool {
	for i := range path {
		if tree.Is[[]any](tree.At(values, path[:i])) {
			return true
		}
	}
	return false
}

// sameValue takes the integer of a flag for the float of a file.
func sameValue(a, b any) bool {
	first, err := json.Marshal(a)
	second, _ := json.Marshal(b)
	return err == nil && string(first) == string(second)
}

// narrowed goes on through maps that have one key, to the path that the user is likely to have written.
func (u *Usage) narrowed(path []string) []string {
	for {
		entries, _ := tree.At(u.given, path).(map[string]any)
		if len(entries) != 1 {
			return path
		}
		path = slices.AppendSeq(slices.Clip(path), maps.Keys(entries))
	}
}

// nearest looks among the keys that have defaults or that templates asked for: for a similar one in the same map,
// and for the same one in another.
func (u *Usage) nearest(path []string, read *reads.Tree) []string {
	// Any short key is similar to another.
	const short = 3
	similar, moved := u.similar(path, read), moved(path, read)
	switch length := len(path[len(path)-1]); {
	case similar == nil, length < short, length == short && moved != nil:
		return moved
	default:
		return similar
	}
}

func (u *Usage) similar(path []string, read *reads.Tree) []string {
	parent, key := path[:len(path)-1], path[len(path)-1]
	defaults, _ := tree.At(u.defaults, parent).(map[string]any)
	for _, step := range parent {
		read = read.Child(step)
	}
	known := slices.Concat(read.Keys(), slices.Sorted(maps.Keys(defaults)))
	if closest := text.Closest(key, slices.DeleteFunc(known, func(other string) bool { return other == key })); closest != "" {
		return append(slices.Clip(parent), closest)
	}
	return nil
}

// moved finds a key that is indented too much or too little.
func moved(path []string, read *reads.Tree) (nearest []string) {
	distance := func(other []string) int { return max(len(other)-len(path), len(path)-len(other)) }
	for other := range read.All() {
		shared := min(len(other), len(path)) - 1
		if other[len(other)-1] == path[len(path)-1] && slices.Equal(other[:shared], path[:shared]) &&
			(nearest == nil || distance(other) < distance(nearest)) {
			nearest = other
		}
	}
	return nearest
}

// FormatPath writes a path into the user's values as --set takes it.
func (u *Usage) FormatPath(path []string) string {
	var written strings.Builder
	for i, key := range path {
		if tree.Is[[]any](tree.At(u.given, path[:i])) {
			written.WriteString("[" + key + "]")
		} else {
			written.WriteString("." + strings.ReplaceAll(key, ".", `\.`))
		}
	}
	return strings.TrimPrefix(written.String(), ".")
}
