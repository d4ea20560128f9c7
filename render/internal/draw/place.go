package draw

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Trail follows one render through its files and includes, and gives each draw a key. A key is made of
// the file, the includes on the way with their arguments, and the site of the call. It holds no line
// number and no chart version, and counts only among draws that are alike in all else.
type Trail struct {
	Ledger *Ledger
	Draws  []*Draw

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

// StartFile notes that a file starts to render. A file that is included for its checksum thus draws what
// it draws by itself, and the checksum is that of the real object.
func (t *Trail) StartFile(file string) {
	top := &t.frames[len(t.frames)-1]
	top.file, top.counts = file, map[string]int{}
}

// File returns the file that the engine is rendering.
func (t *Trail) File() string { return t.frames[0].file }

// Push notes a call, and returns how many are open.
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
	parts := []string{site, function}
	var start frame
	for _, start = range slices.Backward(t.frames) {
		if arguments := arguments(start.dot); arguments != "" {
			parts = append(parts, arguments)
		}
		if start.counts != nil {
			break
		}
		parts = append(parts, start.site, start.callee)
	}
	group := start.file + "#" + Digest(parts...)
	start.counts[group]++
	return &Draw{Key: group + "#" + strconv.Itoa(start.counts[group]), Group: group, File: start.file}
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
	return ""
}
