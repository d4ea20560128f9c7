package generated

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// distinctive is the length from which a value is unlikely to turn up in a field by chance.
	distinctive = 4
	// unmistakable is the length from which that can be relied on, with no probe to confirm it.
	unmistakable = 8
	// maxLayers is how deep in base64 a value is looked for: a Secret's own, and one more.
	maxLayers = 2
)

// decode undoes base64 where that gives text.
func decode(encoded string) (string, bool) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	isBinary := func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) }
	return string(data), err == nil && len(data) > 0 && !strings.ContainsFunc(string(data), isBinary)
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// peel takes off the layers of base64 that two texts have in common.
func peel(a, b string) (_, _ string, layers int) {
	for ; layers < maxLayers; layers++ {
		innerA, isEncodedA := decode(a)
		innerB, isEncodedB := decode(b)
		if !isEncodedA || !isEncodedB {
			break
		}
		a, b = innerA, innerB
	}
	return a, b, layers
}

// layersOf returns a text, and what is within each layer of base64 around it.
func layersOf(text string) []string {
	layers := []string{text}
	for inner, isEncoded := decode(text); isEncoded && len(layers) <= maxLayers; inner, isEncoded = decode(inner) {
		layers = append(layers, inner)
	}
	return layers
}

// form is a way in which templates commonly print a value.
type form int

const (
	plainForm form = iota
	base64Form
	lowerForm
	upperForm
)

func (f form) of(value string) string {
	switch f {
	case base64Form:
		return encode(value)
	case lowerForm:
		return strings.ToLower(value)
	case upperForm:
		return strings.ToUpper(value)
	}
	if isPEM(value) {
		return strings.TrimSpace(value)
	}
	return value
}

// part is one text of a value, in one form. A certificate has two texts.
type part struct {
	// owner is a draw's ID, or a key of the store.
	owner string
	isKey bool
	form  form
}

func (p part) in(content Content) string {
	if p.isKey {
		return p.form.of(content.Key)
	}
	return p.form.of(content.Text)
}

func partsOf(owner string, content Content) []part {
	parts := []part{{owner, false, plainForm}, {owner, false, base64Form}}
	if !isPEM(content.Text) {
		return append(parts, part{owner, false, lowerForm}, part{owner, false, upperForm})
	}
	if content.Key != "" {
		parts = append(parts, part{owner, true, plainForm}, part{owner, true, base64Form})
	}
	return parts
}

// hole is where a part stands in a text.
type hole struct {
	part
	text  string
	start int
}

func (h hole) end() int { return h.start + len(h.text) }

// index finds many values in one pass over a text. It holds their parts by how they start.
type index map[string][]hole

// newIndex leaves out the values that are not distinctive.
func newIndex(values map[string]Content) index {
	x := index{}
	for owner, content := range values {
		if len(content.Text) < distinctive {
			continue
		}
		for _, p := range partsOf(owner, content) {
			if text := p.in(content); len(text) >= distinctive {
				x[text[:distinctive]] = append(x[text[:distinctive]], hole{part: p, text: text})
			}
		}
	}
	for _, candidates := range x {
		slices.SortFunc(candidates, func(a, b hole) int {
			return cmp.Or(len(b.text)-len(a.text), int(a.form-b.form), strings.Compare(a.owner, b.owner))
		})
	}
	return x
}

// find returns the holes from left to right, the longest where several start together.
func (x index) find(text string) []hole {
	var holes []hole
	for at := 0; at+distinctive <= len(text); at++ {
		for _, h := range x[text[at:at+distinctive]] {
			if strings.HasPrefix(text[at:], h.text) {
				h.start = at
				holes, at = append(holes, h), h.end()-1
				break
			}
		}
	}
	return holes
}

// labelOf describes the text around one of a field's holes, as far as the holes next to it.
func labelOf(text string, holes []hole, i int) Label {
	from, to := 0, len(text)
	if i > 0 {
		from = holes[i-1].end()
	}
	if i+1 < len(holes) {
		to = holes[i+1].start
	}
	before := text[from:holes[i].start]
	after, _, _ := strings.Cut(text[holes[i].end():to], "\n")
	lineStart := strings.LastIndexByte(before, '\n') + 1
	aboveStart := strings.LastIndexByte(before[:max(lineStart-1, 0)], '\n') + 1

	var label Label
	if line := strings.TrimSpace(before[lineStart:]); line != "" || after != "" {
		label.Line = shortDigest(line, after)
	}
	if aboveStart < lineStart {
		label.Above = shortDigest(before[aboveStart:], after)
	}
	return label
}

// visibleLandings returns, by owner, the landings in one field. text is the field's within its layers of base64.
func visibleLandings(place Place, text string, holes []hole) map[string]landing {
	landings := map[string]landing{}
	for i, h := range holes {
		l, seen := landings[h.owner]
		if !seen {
			l = landing{Place: place, text: text}
			l.Label, l.Form = labelOf(text, holes, i), h.form
		}
		l.holes = append(l.holes, h)
		landings[h.owner] = l
	}
	return landings
}

// search finds where values are visible, by their text alone.
func (s *snapshot) search(values map[string]Content) map[string][]landing {
	x, texts := newIndex(values), s.all(anyField)
	found := map[string][]landing{}
	for _, field := range sortedFields(texts) {
		for depth, layer := range slices.Backward(layersOf(texts[field])) {
			holes := x.find(layer)
			if len(holes) == 0 {
				continue
			}
			for owner, l := range visibleLandings(Place{Field: field, Digest: digest(texts[field]), Layers: depth}, layer, holes) {
				found[owner] = append(found[owner], l)
			}
			break
		}
	}
	return found
}

// holds reports whether a field has value in one of its forms, or indented.
func holds(field, value string) bool {
	if value == "" {
		return false
	}
	var wanted []string
	for _, p := range partsOf("", Content{Text: value}) {
		wanted = append(wanted, p.form.of(value))
	}
	if lines := strings.Split(value, "\n"); isPEM(value) && len(lines) > 3 {
		wanted = append(wanted, lines[len(lines)/2-1]) // The first line of every key is much the same.
	}
	return slices.ContainsFunc(layersOf(field), func(layer string) bool {
		return slices.ContainsFunc(wanted, func(text string) bool { return strings.Contains(layer, text) })
	})
}
