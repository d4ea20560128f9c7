package mask

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"
)

// reach says where a needle counts as found, and how much is then hidden.
type reach int

const (
	anywhere   reach = iota
	wholeWord        // not as part of a longer word or name
	inBase64         // anywhere, and the encoded text around it goes too, as its edges hold bits of the secret
	inByteList       // anywhere, with the rest of the list
)

type needle struct {
	text  string
	reach reach
}

type span struct{ start, end int }

const prefixLength = 4

// index finds any number of needles in one pass over a text.
type index struct {
	byPrefix map[uint32][]needle
	short    []needle
	whole    map[string]bool
	// hasSpaces is set if any needle could be folded over lines.
	hasSpaces bool
}

// newIndex returns nil if there are no secrets.
func newIndex(c *collector) *index {
	if !c.found {
		return nil
	}
	x := &index{byPrefix: map[uint32][]needle{}, whole: c.whole}
	slices.SortFunc(c.needles, func(a, b needle) int { return strings.Compare(a.text, b.text) })
	for _, n := range c.needles {
		x.hasSpaces = x.hasSpaces || n.reach == anywhere && strings.Contains(n.text, " ")
		if len(n.text) < prefixLength {
			x.short = append(x.short, n)
		} else {
			x.byPrefix[prefix(n.text)] = append(x.byPrefix[prefix(n.text)], n)
		}
	}
	return x
}

func prefix(text string) uint32 {
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
}

func (x *index) find(text string) []span {
	return append(x.findWhere(text, func(needle) bool { return true }), x.findFolded(text)...)
}

func (x *index) findWhere(text string, wanted func(needle) bool) []span {
	var spans []span
	try := func(needles []needle, at int) {
		for n := range prefixesOf(text[at:], needles) {
			// Each line of a file is found again inside the run that the first one has hidden.
			if covered := len(spans) > 0 && at+len(n.text) < spans[len(spans)-1].end; covered || !wanted(n) {
				continue
			}
			if found, ok := n.extent(text, at); ok {
				spans = append(spans, found)
			}
		}
	}
	for at := range len(text) {
		try(x.short, at)
		if at+prefixLength <= len(text) {
			try(x.byPrefix[prefix(text[at:])], at)
		}
	}
	return spans
}

// prefixesOf yields the sorted needles that text starts with. It searches, as a file's lines may all start alike.
func prefixesOf(text string, needles []needle) iter.Seq[needle] {
	return func(yield func(needle) bool) {
		for len(needles) > 0 {
			end := sort.Search(len(needles), func(i int) bool { return needles[i].text > text })
			if end == 0 {
				return
			}
			last, shared := needles[end-1], 0
			for shared < min(len(text), len(last.text)) && text[shared] == last.text[shared] {
				shared++
			}
			if shared == len(last.text) && !yield(last) {
				return
			}
			text, needles = text[:shared], needles[:end-1]
		}
	}
}

// extent returns what to hide for a needle that stands at text[start:].
func (n needle) extent(text string, start int) (span, bool) {
	end := start + len(n.text)
	switch n.reach {
	case wholeWord:
		escaped := start >= 2 && text[start-2] == '\\' || start >= 3 && text[start-3] == '%' // after \n or %3A
		return span{start, end}, (escaped || !continuesWord(text, start-1, -1)) && !continuesWord(text, end, 1)
	case inBase64:
		run := span{start, end}.widen(text, func(c byte) bool { return isBase64(c) || c == '-' || c == '_' })
		run.end += len(text[run.end:]) - len(strings.TrimLeft(text[run.end:], "="))
		return run, true
	case inByteList:
		return span{start, end}.widen(text, func(c byte) bool { return isHex(c) || c == 'x' || c == ' ' || c == ',' }), true
	case anywhere:
	}
	return span{start, end}, true
}

func (s span) widen(text string, belongs func(byte) bool) span {
	for s.start > 0 && belongs(text[s.start-1]) {
		s.start--
	}
	for s.end < len(text) && belongs(text[s.end]) {
		s.end++
	}
	return s
}

// continuesWord reports whether a name, such as cluster-admin or admin.example, goes on at text[at].
func continuesWord(text string, at, direction int) bool {
	if at >= 0 && at < len(text) && strings.IndexByte("-_.", text[at]) >= 0 {
		at += direction
	}
	return at >= 0 && at < len(text) && isAlphanumeric(text[at])
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func isBase64(c byte) bool {
	return isAlphanumeric(c) || c == '+' || c == '/'
}

// hide replaces each run of overlapping spans with one mask.
func hide(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	done := 0
	for i, s := range spans {
		if i == 0 || s.start > done {
			masked.WriteString(text[done:s.start] + Hidden)
		}
		done = max(done, s.end)
	}
	return masked.String() + text[done:]
}
