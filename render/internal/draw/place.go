package draw

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/instrument"
)

// Trail follows one render through its files and includes, and gives each draw a key. A key is made of
// the file, the includes on the way with their arguments, and the site of the call. It holds no line
// number and no chart version, and counts only among draws that are alike in all else.
type Trail struct {
	Ledger    *Ledger
	Draws     []*Draw
	DrewInTpl bool
	// StartedInTpl is set once tpl has included a file.
	StartedInTpl bool

	frames []frame
}

type frame struct {
	site, callee string
	dot          any

	// file and counts are set on the frame in which a file starts.
	file   string
	counts map[string]int
}

// NewTrail starts a render.
func NewTrail(ledger *Ledger) *Trail {
	return &Trail{Ledger: ledger, frames: []frame{{counts: map[string]int{}}}}
}

// StartFile notes that a file starts to render. A file that is included for its checksum draws what it draws
// by itself, so that the checksum is that of the real object. One that is included to make further objects,
// with a context of its own or in a range, draws further values.
func (t *Trail) StartFile(file string) {
	const keysOfRoot = 7
	top := &t.frames[len(t.frames)-1]
	dot, _ := top.dot.(map[string]any)
	if values, isValues := top.dot.(chartutil.Values); isValues {
		dot = values
	}
	t.StartedInTpl = t.StartedInTpl || slices.ContainsFunc(t.frames[1:], func(f frame) bool { return f.callee == "" })
	inRange := slices.ContainsFunc(t.frames, func(f frame) bool { return strings.HasSuffix(f.site, "]") })
	if len(t.frames) == 1 || dot["Template"] != nil && (strings.HasPrefix(top.site, instrument.Hashed) || len(dot) == keysOfRoot && !inRange) {
		top.file, top.counts = file, map[string]int{}
	}
}

// File returns the file that the engine is rendering.
func (t *Trail) File() string { return t.frames[0].file }

// Push notes a call, which for tpl has no callee, and returns how many are open.
func (t *Trail) Push(site, callee string, dot any) int {
	t.frames = append(t.frames, frame{site: site, callee: callee, dot: dot})
	return len(t.frames) - 1
}

// Pop notes that the last call has returned.
func (t *Trail) Pop() { t.frames = t.frames[:max(1, len(t.frames)-1)] }

// Top returns what the last call was given.
func (t *Trail) Top() (callee string, dot any) {
	top := t.frames[len(t.frames)-1]
	return top.callee, top.dot
}

// place returns a draw with its key.
func (t *Trail) place(site, function string) *Draw {
	parts, given := []string{site, function}, []string(nil)
	var start frame
	for _, start = range slices.Backward(t.frames) {
		if start.counts != nil {
			break
		}
		t.DrewInTpl = t.DrewInTpl || start.callee == ""
		parts, given = append(parts, start.site, start.callee), append(given, arguments(start.dot))
	}
	group := start.file + "#" + Digest(parts...)
	if strings.Join(given, "") != "" {
		group += argumentsMark + Digest(given...)
	}
	start.counts[group]++
	return &Draw{
		Key: group + "#" + strconv.Itoa(start.counts[group]), Group: group,
		byArguments: strings.Contains(strings.Join(parts, ""), unnamedItem),
	}
}

const argumentsMark = "/"

// shapeOf returns a key without the arguments of its includes.
func shapeOf(key string) string {
	group := GroupOf(key)
	digests := strings.LastIndexByte(group, '#') + 1
	shape, _, _ := strings.Cut(group[digests:], argumentsMark)
	return group[:digests] + shape + key[len(group):]
}

// Moved pairs fresh draws with the remembered keys that differ only in an include's arguments, as when a
// helper is given a whole section of the values and another one in it has changed. It never has to choose.
func (l *Ledger) Moved(draws []*Draw) (oldKeys map[string]string) {
	drawn, fresh, left := map[string]bool{}, map[string][]*Draw{}, map[string][]string{}
	for _, d := range draws {
		if drawn[d.Key] = true; l.Fresh[d.Key] {
			fresh[shapeOf(d.Key)] = append(fresh[shapeOf(d.Key)], d)
		}
	}
	for key := range l.Values {
		if !drawn[key] && !l.Fresh[key] {
			left[shapeOf(key)] = append(left[shapeOf(key)], key)
		}
	}
	oldKeys = map[string]string{}
	for shape, draws := range fresh {
		if len(draws) == 1 && len(left[shape]) == 1 && !draws[0].byArguments {
			oldKeys[draws[0].Key] = left[shape][0]
		}
	}
	return oldKeys
}

// GroupOf returns the Group of the draw that has this key.
func GroupOf(key string) string { return key[:max(0, strings.LastIndexByte(key, '#'))] }

func (t *Trail) draw(site, function string, r recipe) (*Draw, error) {
	return t.fill(t.place(site, function), r)
}

func (t *Trail) fill(d *Draw, r recipe) (_ *Draw, err error) {
	if d.Value, err = t.Ledger.value(d.Key, r); err != nil {
		return d, err
	}
	d.Kind = r.kind
	d.Adopt = func(found Value) (Value, bool) {
		if r.kind == Salted {
			found.Input = r.input
		}
		return found, r.fits == nil || r.fits(found)
	}
	t.Draws = append(t.Draws, d)
	return d, nil
}

// arguments returns the text that an include is given, such as the name of a Secret's key. It leaves out
// whatever is nested deeper, which is mostly the whole of the values.
func arguments(dot any) string {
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

const unnamedItem = "[]"

// Item names one turn of a range by its key, or else by its element if that is text or has a name.
func Item(key, element any) string {
	if named, isMap := element.(map[string]any); isMap {
		element = named["name"]
	}
	for _, name := range []any{key, element} {
		if _, isText := name.(string); isText {
			return fmt.Sprintf("[%q]", name)
		}
	}
	return unnamedItem
}
