package mask

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"
)

// matchMode says where a pattern matches, and how much text a match hides.
type matchMode int

const (
	anywhere matchMode = iota
	// wholeWord does not match inside a longer word or name.
	wholeWord
	// inBase64 also hides the surrounding encoded text, because the neighbouring characters hold bits of the secret.
	inBase64
	// inByteList also hides the rest of the list.
	inByteList
)

type pattern struct {
	text string
	mode matchMode
}

type span struct{ start, end int }

const prefixLength = 4

// index finds any number of patterns in one pass over a text.
type index struct {
	byPrefix    map[uint32][]pattern
	short       []pattern
	exactValues map[string]bool
	// hasSpaces is set if any pattern could be folded over lines.
	hasSpaces bool
}

// newIndex returns nil if there are no secrets.
func newIndex(c *collector) *index {
	if !c.hasSecrets {
		return nil
	}
	x := &index{byPrefix: map[uint32][]pattern{}, exactValues: c.exactValues}
	slices.SortFunc(c.patterns, func(a, b pattern) int { return strings.Compare(a.text, b.text) })
	for _, p := range c.patterns {
		x.hasSpaces = x.hasSpaces || p.mode == anywhere && strings.Contains(p.text, " ")
		if len(p.text) < prefixLength {
			x.short = append(x.short, p)
		} else {
			x.byPrefix[prefix(p.text)] = append(x.byPrefix[prefix(p.text)], p)
		}
	}
	return x
}

func prefix(text string) uint32 {
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
}

func (x *index) find(text string) []span {
	return append(x.findWhere(text, func(pattern) bool { return true }), x.findFolded(text)...)
}

func (x *index) findWhere(text string, wanted func(pattern) bool) []span {
	var spans []span
	try := func(patterns []pattern, at int) {
		for p := range prefixesOf(text[at:], patterns) {
			// Skip a match inside the last span, such as one line of a file that has already matched as a whole.
			covered := len(spans) > 0 && at+len(p.text) < spans[len(spans)-1].end
			if covered || !wanted(p) {
				continue
			}
			if found, ok := p.spanAt(text, at); ok {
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

// prefixesOf yields the patterns that text starts with. They must be sorted. It uses binary search, because thousands
// of lines of a file may share a prefix.
func prefixesOf(text string, patterns []pattern) iter.Seq[pattern] {
	return func(yield func(pattern) bool) {
		for len(patterns) > 0 {
			end := sort.Search(len(patterns), func(i int) bool { return patterns[i].text > text })
			if end == 0 {
				return
			}
			last, shared := patterns[end-1], 0
			for shared < min(len(text), len(last.text)) && text[shared] == last.text[shared] {
				shared++
			}
			if shared == len(last.text) && !yield(last) {
				return
			}
			text, patterns = text[:shared], patterns[:end-1]
		}
	}
}

// spanAt returns the span to hide for a pattern found at text[start:], and whether the match counts in the pattern's
// mode.
func (p pattern) spanAt(text string, start int) (span, bool) {
	end := start + len(p.text)
	switch p.mode {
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

// continuesWord reports whether a word or a name, such as cluster-admin or admin.example, continues at text[at].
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

// hideSpans replaces each run of overlapping spans with one mask.
func hideSpans(text string, spans []span) string {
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
