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

// readHoles finds what stands in a live field where values stand in the rendered one. text is the rendered
// field within its layers of base64, which the holes are in.
func readHoles(holes []hole, text, rendered, live string) map[part]string {
	for range slices.Index(layersOf(rendered), text) {
		data, err := base64.StdEncoding.DecodeString(live)
		if err != nil {
			return nil
		}
		live = string(data)
	}
	slices.SortStableFunc(holes, func(a, b hole) int { return a.start - b.start })
	var apart []hole
	for _, h := range holes {
		if len(apart) == 0 || h.start >= apart[len(apart)-1].end() {
			apart = append(apart, h)
		}
	}
	if text != live {
		return fill(apart, text, live)
	}
	found := map[part]string{}
	for _, h := range apart {
		h.take(h.text, found)
	}
	return found
}

// fill matches the whole field. If more than the holes has changed, it goes by the text next to each.
func fill(holes []hole, rendered, live string) map[part]string {
	found := map[part]string{}
	for _, sameLength := range []bool{true, false} {
		pattern, copied := `\A`, 0
		for _, h := range holes {
			pattern += regexp.QuoteMeta(rendered[copied:h.start]) + h.pattern(sameLength)
			copied = h.end()
		}
		if captured := onlyMatch(pattern+regexp.QuoteMeta(rendered[copied:])+`\z`, live); captured != nil {
			for i, h := range holes {
				h.take(captured[i], found)
			}
			return found
		}
	}
	for i, h := range holes {
		from := strings.LastIndexByte(rendered[:h.start], '\n') + 1
		before := "(?m)^"
		if i > 0 && holes[i-1].end() > from {
			from, before = holes[i-1].end(), ""
		}
		const context = 16
		if h.start-from > context {
			from, before = h.start-context, ""
		}
		after := h.pattern(false) + "(?m)$"
		if next, _ := utf8.DecodeRuneInString(rendered[h.end():]); h.end() < len(rendered) && next != '\n' {
			// Only a mark that ends the value at the same length is proof that it ends there.
			if unicode.IsLetter(next) || unicode.IsDigit(next) || next == utf8.RuneError {
				continue
			}
			after = fmt.Sprintf(`([^\n\x{%x}]{%d})\x{%[1]x}`, next, len(h.text))
		}
		pattern := before + regexp.QuoteMeta(rendered[from:h.start]) + after
		if captured := onlyMatch(pattern, live); from < h.start && captured != nil && onlyMatch(pattern, rendered) != nil {
			h.take(captured[0], found)
		}
	}
	return found
}

func (h hole) pattern(sameLength bool) string {
	const maxCounted = 200 // Certificates and keys are longer, and no two are of one length.
	switch {
	case isPEM(h.text):
		return `(-----BEGIN (?s:.+?)-----END [A-Z ]+-----)`
	case sameLength && len(h.text) <= maxCounted:
		return fmt.Sprintf(`(.{%d})`, len(h.text))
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

// take notes the value that text is this hole's form of.
func (h hole) take(text string, found map[part]string) {
	usable := true
	if h.form == base64Form {
		data, err := base64.StdEncoding.DecodeString(text)
		text, usable = string(data), err == nil
	} else if isPEM(text) {
		text += "\n"
	}
	// The record is JSON, which would change other bytes.
	whole := part{owner: h.owner, isKey: h.isKey}
	if _, taken := found[whole]; usable && !taken && utf8.ValidString(text) {
		found[whole] = text
	}
}
