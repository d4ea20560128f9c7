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
	// minSearchLength is the length from which a value is unlikely to occur in a field by chance.
	minSearchLength = 4
	// minUniqueLength is the length from which an occurrence can be trusted without a probe to confirm it.
	minUniqueLength = 8
	// maxLayers is how many layers of base64 are searched: that of a Secret's data, and one more.
	maxLayers = 2
)

// decodeBase64 decodes a text, and reports whether it was base64 of printable text.
func decodeBase64(encoded string) (string, bool) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	isBinary := func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) }
	return string(data), err == nil && len(data) > 0 && !strings.ContainsFunc(string(data), isBinary)
}

func encodeBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// decodeBoth removes the layers of base64 that both texts have.
func decodeBoth(a, b string) (_, _ string, layers int) {
	for ; layers < maxLayers; layers++ {
		innerA, isEncodedA := decodeBase64(a)
		innerB, isEncodedB := decodeBase64(b)
		if !isEncodedA || !isEncodedB {
			break
		}
		a, b = innerA, innerB
	}
	return a, b, layers
}

// base64Layers returns a text, followed by what each layer of base64 in it decodes to.
func base64Layers(text string) []string {
	layers := []string{text}
	for inner, isEncoded := decodeBase64(text); isEncoded && len(layers) <= maxLayers; inner, isEncoded = decodeBase64(inner) {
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

func (f form) apply(value string) string {
	switch f {
	case base64Form:
		return encodeBase64(value)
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

// variant is one way in which a value can appear in a field: its text or its private key, in one form.
type variant struct {
	// owner is the ID of a call, or a key of the Store.
	owner string
	isKey bool
	form  form
}

func (v variant) textOf(content Content) string {
	if v.isKey {
		return v.form.apply(content.Key)
	}
	return v.form.apply(content.Text)
}

func variantsOf(owner string, content Content) []variant {
	parts := []variant{{owner, false, plainForm}, {owner, false, base64Form}}
	if !isPEM(content.Text) {
		return append(parts, variant{owner, false, lowerForm}, variant{owner, false, upperForm})
	}
	if content.Key != "" {
		parts = append(parts, variant{owner, true, plainForm}, variant{owner, true, base64Form})
	}
	return parts
}

// span is the position of a variant in a text.
type span struct {
	variant
	text  string
	start int
}

func (sp span) end() int { return sp.start + len(sp.text) }

// valueIndex finds many values in one scan of a text. It holds their variants by their first minSearchLength bytes.
type valueIndex map[string][]span

// newValueIndex leaves out the values that are too short to search for.
func newValueIndex(values map[string]Content) valueIndex {
	index := valueIndex{}
	for owner, content := range values {
		if len(content.Text) < minSearchLength {
			continue
		}
		for _, v := range variantsOf(owner, content) {
			if text := v.textOf(content); len(text) >= minSearchLength {
				index[text[:minSearchLength]] = append(index[text[:minSearchLength]], span{variant: v, text: text})
			}
		}
	}
	for _, candidates := range index {
		slices.SortFunc(candidates, func(a, b span) int {
			return cmp.Or(len(b.text)-len(a.text), int(a.form-b.form), strings.Compare(a.owner, b.owner))
		})
	}
	return index
}

// find returns the occurrences from left to right. If several start at one position, it takes the longest.
func (index valueIndex) find(text string) []span {
	var spans []span
	for at := 0; at+minSearchLength <= len(text); at++ {
		for _, sp := range index[text[at:at+minSearchLength]] {
			if strings.HasPrefix(text[at:], sp.text) {
				sp.start = at
				spans = append(spans, sp)
				at = sp.end() - 1
				break
			}
		}
	}
	return spans
}

// surroundingsOf describes the text around spans[i], up to the neighbouring spans.
func surroundingsOf(text string, spans []span, i int) Surroundings {
	from, to := 0, len(text)
	if i > 0 {
		from = spans[i-1].end()
	}
	if i+1 < len(spans) {
		to = spans[i+1].start
	}
	before := text[from:spans[i].start]
	after, _, _ := strings.Cut(text[spans[i].end():to], "\n")
	lineStart := strings.LastIndexByte(before, '\n') + 1
	aboveStart := strings.LastIndexByte(before[:max(lineStart-1, 0)], '\n') + 1

	var around Surroundings
	if line := strings.TrimSpace(before[lineStart:]); line != "" || after != "" {
		around.Line = shortDigest(line, after)
	}
	if aboveStart < lineStart {
		around.Above = shortDigest(before[aboveStart:], after)
	}
	return around
}

// visibleUses groups the spans in one field into a use for each owner. text is the field's text, decoded from base64.
func visibleUses(place Place, text string, spans []span) map[string]use {
	uses := map[string]use{}
	for i, sp := range spans {
		u, seen := uses[sp.owner]
		if !seen {
			u = use{Place: place, text: text}
			u.Surroundings = surroundingsOf(text, spans, i)
			u.Form = sp.form
		}
		u.spans = append(u.spans, sp)
		uses[sp.owner] = u
	}
	return uses
}

// search finds where values are visible, by their text alone.
func (s *snapshot) search(values map[string]Content) map[string][]use {
	index, texts := newValueIndex(values), s.textsWhere(anyField)
	found := map[string][]use{}
	for _, field := range sortedFields(texts) {
		for depth, layer := range slices.Backward(base64Layers(texts[field])) {
			spans := index.find(layer)
			if len(spans) == 0 {
				continue
			}
			for owner, u := range visibleUses(Place{Field: field, Digest: digest(texts[field]), Layers: depth}, layer, spans) {
				found[owner] = append(found[owner], u)
			}
			break
		}
	}
	return found
}

// containsValue reports whether the text of a field contains a value in any form, or as indented PEM.
func containsValue(field, value string) bool {
	if value == "" {
		return false
	}
	var wanted []string
	for _, v := range variantsOf("", Content{Text: value}) {
		wanted = append(wanted, v.form.apply(value))
	}
	if lines := strings.Split(value, "\n"); isPEM(value) && len(lines) > 3 {
		wanted = append(wanted, lines[len(lines)/2-1]) // Use a middle line, since all keys start much alike.
	}
	return slices.ContainsFunc(base64Layers(field), func(layer string) bool {
		return slices.ContainsFunc(wanted, func(text string) bool { return strings.Contains(layer, text) })
	})
}
