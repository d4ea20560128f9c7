package mask

import (
	"regexp"
	"sort"
	"strings"
	"sync"
)

// A YAML printer breaks a long value at any of its spaces. The break is still one where an error quotes the YAML.
var lineBreak = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:\r?\n|\\+n) *(?:\\+( ))?`) })

// findFolded finds the secrets that are broken over lines in text.
func (x *index) findFolded(text string) []span {
	if !x.hasSpaces || !strings.Contains(text, "\n") && !strings.Contains(text, `\n`) {
		return nil
	}
	var spans []span
	// A value in double quotes has escaped line breaks of its own, which are no folds.
	for _, isFold := range []func(string) bool{
		func(lineBreak string) bool { return lineBreak[0] != '\\' },
		func(lineBreak string) bool { return lineBreak[0] == '\\' && strings.HasSuffix(lineBreak, " ") },
	} {
		unfolded, original := unfold(text, isFold)
		if unfolded == text {
			continue
		}
		for _, found := range x.findWhere(unfolded, func(n needle) bool { return n.reach == anywhere && strings.Contains(n.text, " ") }) {
			spans = append(spans, span{original(found.start), original(found.end)})
		}
	}
	return spans
}

// unfold puts a space in place of each fold. original maps an offset in the result to one in text.
func unfold(text string, isFold func(string) bool) (unfolded string, original func(int) int) {
	var (
		joined strings.Builder
		// starts holds where each line but the first starts in the result, and shifts how much further on in text.
		starts, shifts []int
		copied         int
	)
	for _, match := range lineBreak().FindAllStringSubmatchIndex(text, -1) {
		if !isFold(text[match[0]:match[1]]) {
			continue
		}
		joined.WriteString(text[copied:match[0]] + " ")
		// A second space is kept by a backslash.
		if copied = match[1]; match[2] >= 0 {
			copied = match[2]
		}
		starts, shifts = append(starts, joined.Len()), append(shifts, copied-joined.Len())
	}
	return joined.String() + text[copied:], func(offset int) int {
		if line := sort.SearchInts(starts, offset+1); line > 0 {
			return offset + shifts[line-1]
		}
		return offset
	}
}
