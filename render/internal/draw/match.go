package draw

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Part is one text of a draw: a certificate has two.
type Part struct {
	Draw  *Draw
	IsKey bool
}

// Parts lists the texts of draws.
func Parts(draws []*Draw) []Part {
	var parts []Part
	for _, d := range draws {
		for _, part := range []Part{{d, false}, {d, true}} {
			if part.Text() != "" {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

// Text returns what was drawn.
func (p Part) Text() string {
	if p.IsKey {
		return p.Draw.Value.Key
	}
	return p.Draw.Value.Text
}

// Distinctive is the length from which a value is unlikely to turn up in a field by chance.
const Distinctive = 4

// layers is how deep in base64 a value is looked for: a Secret's own, and one more.
const layers = 3

func decode(text string) (string, bool) {
	data, err := base64.StdEncoding.DecodeString(text)
	return string(data), err == nil && len(data) > 0
}

// Finder returns a test of whether a field holds value in one of the forms that Recover knows, or indented.
func Finder(value string) func(field string) bool {
	wanted := forms(value)
	if lines := strings.Split(value, "\n"); isPEM(value) && len(lines) > 3 {
		// The first line of every key is much the same.
		wanted = append(wanted, form{text: lines[len(lines)/2-1]})
	}
	return func(field string) bool {
		for layer, more := 0, value != ""; layer < layers && more; layer++ {
			if slices.ContainsFunc(wanted, func(f form) bool { return strings.Contains(field, f.text) }) {
				return true
			}
			field, more = decode(field)
		}
		return false
	}
}

func isPEM(text string) bool { return strings.HasPrefix(text, "-----BEGIN ") }

// form is a way in which templates commonly print a value.
type form struct {
	text    string
	encoded bool
}

func forms(value string) []form {
	encoded := form{base64.StdEncoding.EncodeToString([]byte(value)), true}
	if isPEM(value) {
		return []form{{text: strings.TrimSpace(value)}, encoded}
	}
	return []form{{text: value}, encoded, {text: strings.ToLower(value)}, {text: strings.ToUpper(value)}}
}

// hole is where a part stands in a rendered field.
type hole struct {
	form

	part  Part
	start int
}

func (h hole) end() int { return h.start + len(h.text) }

// Field is one field in three renders.
type Field struct {
	// Rendered holds the parts, Rival holds other values in their place, and Live is the cluster's.
	Rendered, Rival, Live string
}

// Recover finds what stands in the live field where parts stand in the rendered one. rival is the ledger
// of the rival field.
func Recover(parts []Part, rival *Ledger, field Field) map[Part]string {
	for layer, more := 0, true; layer < layers && more; layer++ {
		if holes := findHoles(parts, rival, field); len(holes) > 0 {
			if found := fill(holes, field.Rendered, field.Live); len(found) > 0 {
				return found
			}
		}
		field.Rendered, more = decode(field.Rendered)
		field.Rival, _ = decode(field.Rival)
		field.Live, _ = decode(field.Live)
	}
	return nil
}

func findHoles(parts []Part, rival *Ledger, field Field) []hole {
	var candidates []hole
	for _, part := range parts {
		others := forms(rival.Values[part.Draw.Key].Text)
		for i, f := range forms(part.Text()) {
			for from := 0; strings.Contains(field.Rendered[from:], f.text); {
				h := hole{f, part, from + strings.Index(field.Rendered[from:], f.text)}
				// A short value is everywhere by chance. Its real place is where the rival has its own.
				agrees := i < len(others) && strings.HasPrefix(field.Rival[min(h.start, len(field.Rival)):], others[i].text)
				if len(f.text) >= Distinctive && !strings.Contains(field.Rival, f.text) || agrees && others[i].text != f.text {
					candidates = append(candidates, h)
				}
				from = h.start + 1
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b hole) int { return cmp.Or(a.start-b.start, b.end()-a.end()) })
	var holes []hole
	for _, h := range candidates {
		if len(holes) == 0 || h.start >= holes[len(holes)-1].end() {
			holes = append(holes, h)
		} else if last := holes[len(holes)-1]; h.start == last.start && h.end() == last.end() && h.part != last.part {
			return nil // Nothing tells the two apart.
		}
	}
	return holes
}

// fill matches the whole field. If more than the holes has changed, it goes by the text next to each.
func fill(holes []hole, rendered, live string) map[Part]string {
	found := map[Part]string{}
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
	switch {
	case isPEM(h.text):
		return `(-----BEGIN (?s:.+?)-----END [A-Z ]+-----)`
	case sameLength && !isPEM(h.part.Text()):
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

func (h hole) take(text string, found map[Part]string) {
	usable := true
	if h.encoded {
		text, usable = decode(text)
	} else if isPEM(text) {
		text += "\n"
	}
	// The record is JSON, which would change other bytes.
	if _, taken := found[h.part]; usable && !taken && utf8.ValidString(text) {
		found[h.part] = text
	}
}
