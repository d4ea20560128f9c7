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
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/reads"
	"github.com/topoform/topoform/render/internal/tree"
)

// Track returns a tracker for the values. The conditions and tags of subcharts, and the keys that a schema requires,
// already count as read in it.
func (c Coalesced) Track() *reads.Tracker {
	tracker := reads.NewTracker(c.Values)
	for _, path := range c.conditionPaths {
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

// trackRequired marks a key that has no default as read if any part of the schema requires a key of that name.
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

// Usage compares the user's values for one render with what its templates read.
type Usage struct {
	given, defaults map[string]any
	sources         []source
	disabled        []string
}

// NewUsage takes the user's values, and the result of merging them. It knows no defaults, so it is enough for
// [Usage.Used] but not for [Usage.Unused].
func NewUsage(u *User, merged map[string]any, version helm.Version, compute Compute) (*Usage, error) {
	sources, err := u.sources(version, compute)
	return &Usage{given: merged, sources: sources}, err
}

// Usage is like [NewUsage], and adds the chart's defaults.
func (c Coalesced) Usage(u *User, merged map[string]any, compute Compute) (*Usage, error) {
	usage, err := NewUsage(u, merged, c.version, compute)
	if err != nil {
		return nil, err
	}
	usage.disabled = c.disabled
	usage.defaults, err = (&coalescer{version: c.version}).coalesce(c.Chart, nil, nullRemoves)
	return usage, err
}

// Unused is a value that the user gave and that nothing has read.
type Unused struct {
	Path []string
	Origin
	// Known is set if the chart has a default for it.
	Known bool
	// Subchart is the subchart that the value is for, if that is disabled.
	Subchart string
	// Nearest is the path that the user may have meant.
	Nearest []string
	// MayBeSecret is set if Path must not be shown, since it may be a part of a credential.
	MayBeSecret bool
}

// Unused lists the values that could be removed without changing the render. It leaves out a value that only repeats
// its default.
func (u *Usage) Unused(read *reads.Tree) []Unused {
	var all []Unused
	for _, path := range u.unreadPaths(nil, read) {
		unused := Unused{Path: u.narrowPath(path)}
		for _, s := range u.sources {
			if s.gives(unused.Path) {
				unused.Origin = s.origin(unused.Path)
			}
		}
		if unused.anchored {
			continue
		}
		_, unused.Known = u.defaultAt(path)
		unused.Subchart = u.disabledSubchartOf(path)
		if nearest := u.nearest(path, read); !unused.Known && nearest != nil {
			unused.Nearest = slices.Concat(nearest, unused.Path[len(path):])
		}
		unused.MayBeSecret = unused.followsCredential && !unused.Known && unused.Subchart == ""
		all = append(all, unused)
	}
	return all
}

// disabledSubchartOf returns the path of the disabled subchart that a value is for, or "".
func (u *Usage) disabledSubchartOf(path []string) string {
	for _, subchart := range u.disabled {
		if strings.HasPrefix(strings.Join(path, ".")+".", subchart+".") {
			return subchart
		}
	}
	return ""
}

// Used visits each path that the user gave and that was read, once for each layer or assignment that gives it.
func (u *Usage) Used(read *reads.Tree) iter.Seq2[[]string, Origin] {
	return func(yield func([]string, Origin) bool) {
		for _, s := range u.sources {
			for _, path := range readPaths(s.values, nil, read) {
				if origin := s.origin(path); !origin.anchored && !yield(path, origin) {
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

// unreadPaths lists the highest paths below path that the user gave and no template read. read is the tree for path.
func (u *Usage) unreadPaths(path []string, read *reads.Tree) (paths [][]string) {
	if read != nil && read.Whole {
		return nil
	}
	below := func(key string) []string { return append(slices.Clip(path), key) }
	if items, isList := tree.At(u.given, path).([]any); isList {
		// A list item has no key that could be misspelt, but it may contain such keys.
		for i := range items {
			paths = append(paths, u.unreadPaths(below(strconv.Itoa(i)), read.Child(strconv.Itoa(i)))...)
		}
		return paths
	}

	given, _ := tree.At(u.given, path).(map[string]any)
	// If a template tests the map, as in {{ if .Values.tls }}, a key can matter without being read: it may be what
	// makes the map non-empty, or a null that empties it.
	isTested := read != nil && read.Tested
	decidesTest := isTested && u.isEmptyWithoutUnread(path, read)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		defaultValue, hasDefault := u.defaultAt(below(key))
		defaults, _ := defaultValue.(map[string]any)
		mergesWithDefaults := len(defaults) > 0 && tree.Is[map[string]any](given[key])
		switch {
		case isRead(read, []string{key}), mergesWithDefaults:
			paths = append(paths, u.unreadPaths(below(key), read.Child(key))...)
		case decidesTest, isTested && given[key] == nil:
		case !hasDefault || !sameValue(given[key], defaultValue):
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
	if isInList(u.given, path) { // Inside a list, there are no defaults: a list replaces its default entirely.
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

// sameValue compares as JSON, so that an integer from --set equals the float from a file.
func sameValue(a, b any) bool {
	first, err := json.Marshal(a)
	second, _ := json.Marshal(b)
	return err == nil && string(first) == string(second)
}

// narrowPath extends a path through maps that have only one key, to get the path that the user probably wrote.
func (u *Usage) narrowPath(path []string) []string {
	for {
		entries, _ := tree.At(u.given, path).(map[string]any)
		if len(entries) != 1 {
			return path
		}
		path = slices.AppendSeq(slices.Clip(path), maps.Keys(entries))
	}
}

// nearest suggests the path that the user may have meant: a similar key in the same map, or the same key in another
// map. It considers the keys that have defaults, and those that templates asked for.
func (u *Usage) nearest(path []string, read *reads.Tree) []string {
	// Any short key is similar to some other key.
	const short = 3
	similar, misplaced := u.similarKey(path, read), misplacedKey(path, read)
	length := len(path[len(path)-1])
	if similar == nil || length < short || length == short && misplaced != nil {
		return misplaced
	}
	return similar
}

func (u *Usage) similarKey(path []string, read *reads.Tree) []string {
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

// misplacedKey finds the same key at another depth, as when it is indented too much or too little.
func misplacedKey(path []string, read *reads.Tree) (nearest []string) {
	distance := func(other []string) int { return max(len(other)-len(path), len(path)-len(other)) }
	for other := range read.All() {
		shared := min(len(other), len(path)) - 1
		isSameKey := other[len(other)-1] == path[len(path)-1] && slices.Equal(other[:shared], path[:shared])
		if isSameKey && (nearest == nil || distance(other) < distance(nearest)) {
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
