package generated

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// readLiveValues finds what a live field has at the positions where the rendered field has generated values. text is
// the rendered field decoded from base64, and the spans refer to it.
func readLiveValues(spans []span, text, rendered, live string) map[variant]string {
	for range slices.Index(base64Layers(rendered), text) {
		data, err := base64.StdEncoding.DecodeString(live)
		if err != nil {
			return nil
		}
		live = string(data)
	}
	slices.SortStableFunc(spans, func(a, b span) int { return a.start - b.start })
	var disjoint []span
	for _, sp := range spans {
		if len(disjoint) == 0 || sp.start >= disjoint[len(disjoint)-1].end() {
			disjoint = append(disjoint, sp)
		}
	}
	if text != live {
		return matchSpans(disjoint, text, live)
	}
	found := map[variant]string{}
	for _, sp := range disjoint {
		sp.readValue(sp.text, found)
	}
	return found
}

// matchSpans uses the rendered text as a pattern for the live text, with a wildcard for each span. If more than the
// values has changed, it falls back on the text next to each span.
func matchSpans(spans []span, rendered, live string) map[variant]string {
	found := map[variant]string{}
	if captured := matchWholeField(spans, rendered, live); captured != nil {
		for i, sp := range spans {
			sp.readValue(captured[i], found)
		}
		return found
	}
	for i, sp := range spans {
		pattern, usable := contextPattern(spans, i, rendered)
		if !usable {
			continue
		}
		if captured := onlyMatch(pattern, live); captured != nil && onlyMatch(pattern, rendered) != nil {
			sp.readValue(captured[0], found)
		}
	}
	return found
}

// matchWholeField returns the live text of each span, or nil. It prefers values of the same lengths as the rendered ones.
func matchWholeField(spans []span, rendered, live string) []string {
	for _, sameLength := range []bool{true, false} {
		pattern, copied := `\A`, 0
		for _, sp := range spans {
			pattern += regexp.QuoteMeta(rendered[copied:sp.start]) + sp.pattern(sameLength)
			copied = sp.end()
		}
		if captured := onlyMatch(pattern+regexp.QuoteMeta(rendered[copied:])+`\z`, live); captured != nil {
			return captured
		}
	}
	return nil
}

// contextPattern returns a pattern that captures spans[i] by the text before it on its line and the character after it.
func contextPattern(spans []span, i int, rendered string) (pattern string, usable bool) {
	const maxContext = 16
	sp := spans[i]
	lineStart := strings.LastIndexByte(rendered[:sp.start], '\n') + 1
	from := max(lineStart, sp.start-maxContext)
	if i > 0 {
		from = max(from, spans[i-1].end())
	}
	if from >= sp.start {
		return "", false
	}
	before := regexp.QuoteMeta(rendered[from:sp.start])
	if from == lineStart {
		before = "(?m)^" + before
	}

	next, _ := utf8.DecodeRuneInString(rendered[sp.end():])
	switch {
	case sp.end() == len(rendered) || next == '\n':
		return before + sp.pattern(false) + "(?m)$", true
	case unicode.IsLetter(next) || unicode.IsDigit(next) || next == utf8.RuneError:
		return "", false
	}
	// Within a line, the end of the value is certain only if the same punctuation follows it at the same length.
	return before + fmt.Sprintf(`([^\n\x{%x}]{%d})\x{%[1]x}`, next, len(sp.text)), true
}

func (sp span) pattern(sameLength bool) string {
	const maxCounted = 200 // Certificates and keys are longer, and vary in length.
	switch {
	case isPEM(sp.text):
		return `(-----BEGIN (?s:.+?)-----END [A-Z ]+-----)`
	case sameLength && len(sp.text) <= maxCounted:
		return fmt.Sprintf(`(.{%d})`, len(sp.text))
	}
	return `(.+?)`
}

// onlyMatch returns the groups of the pattern's match, if there is exactly one.
func onlyMatch(pattern, text string) []string {
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil // The field is binary, or the value too long to count.
	}
	if matches := expression.FindAllStringSubmatch(text, 2); len(matches) == 1 {
		return matches[0][1:]
	}
	return nil
}

// readValue undoes the span's form on its live text, and adds the value to found unless that has one already.
func (sp span) readValue(text string, found map[variant]string) {
	usable := true
	if sp.form == base64Form {
		data, err := base64.StdEncoding.DecodeString(text)
		text, usable = string(data), err == nil
	} else if isPEM(text) {
		text += "\n"
	}
	// The record is JSON, which cannot store invalid UTF-8.
	whole := variant{owner: sp.owner, isKey: sp.isKey}
	if _, taken := found[whole]; usable && !taken && utf8.ValidString(text) {
		found[whole] = text
	}
}
