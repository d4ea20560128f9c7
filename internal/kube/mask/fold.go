package mask

import (
	"regexp"
	"sort"
	"strings"
	"sync"
)

// lineBreak matches a place where a YAML printer may have folded a long value at a space. It also matches the escaped
// form, which appears when an error quotes the YAML.
var lineBreak = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:\r?\n|\\+n) *(?:\\+( ))?`) })

// findFolded finds the secrets that are broken over lines in text.
func (x *index) findFolded(text string) []span {
	if !x.hasSpaces || !strings.Contains(text, "\n") && !strings.Contains(text, `\n`) {
		return nil
	}
	var spans []span
	// A double-quoted value can contain escaped line breaks that are not folds, so real and escaped breaks are tried
	// separately.
	for _, isFold := range []func(string) bool{
		func(lineBreak string) bool { return lineBreak[0] != '\\' },
		func(lineBreak string) bool { return lineBreak[0] == '\\' && strings.HasSuffix(lineBreak, " ") },
	} {
		unfolded, original := unfold(text, isFold)
		if unfolded == text {
			continue
		}
		for _, found := range x.findWhere(unfolded, func(p pattern) bool { return p.mode == anywhere && strings.Contains(p.text, " ") }) {
			spans = append(spans, span{original(found.start), original(found.end)})
		}
	}
	return spans
}

// unfold puts a space in place of each fold. original maps an offset in the result to one in text.
func unfold(text string, isFold func(string) bool) (unfolded string, original func(int) int) {
	var (
		joined strings.Builder
		// starts holds the offset in the result of each line after the first. shifts holds how much larger that offset
		// is in text.
		starts, shifts []int
		copied         int
	)
	for _, match := range lineBreak().FindAllStringSubmatchIndex(text, -1) {
		if !isFold(text[match[0]:match[1]]) {
			continue
		}
		joined.WriteString(text[copied:match[0]] + " ")
		copied = match[1]
		if match[2] >= 0 { // A backslash protects a second space, which belongs to the value.
			copied = match[2]
		}
		starts = append(starts, joined.Len())
		shifts = append(shifts, copied-joined.Len())
	}
	return joined.String() + text[copied:], func(offset int) int {
		if line := sort.SearchInts(starts, offset+1); line > 0 {
			return offset + shifts[line-1]
		}
		return offset
	}
}
