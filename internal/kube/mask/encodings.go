package mask

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// sampleLength is how many bytes of a long value are searched for in encoded text. A match hides the whole encoded run.
const sampleLength = 48

// escapedPatterns returns patterns for text itself, and for its escaped forms in manifests, URLs and the apiserver's
// errors.
func escapedPatterns(text string, where matchMode) []pattern {
	patterns := []pattern{{text, where}}
	add := func(forms ...string) {
		for _, form := range forms {
			if !slices.Contains(patterns, pattern{form, where}) {
				patterns = append(patterns, pattern{form, where})
			}
		}
	}
	if query := url.QueryEscape(text); query != text {
		add(query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(text), url.User(text).String())
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"'\<>&`, r) }) {
		inGo, inJSON := goQuoted(text), jsonQuoted(text)
		add(inGo, inJSON, goQuoted(inGo), goQuoted(inJSON), // An error that quotes a patch escapes the text twice.
			trimDelimiters(strconv.QuoteToASCII(text)), strings.ReplaceAll(text, "'", "''"), html.EscapeString(text))
	}
	return patterns
}

// sample returns the middle of the text, because files of the same format have similar starts and ends.
func sample(text string) []byte {
	start := max(len(text)-sampleLength, 0) / 2
	return []byte(text[start:min(start+sampleLength, len(text))])
}

// base64Patterns returns patterns that match text inside base64, at each of the three possible alignments.
func base64Patterns(text string) []pattern {
	if isTooShort(text) {
		return []pattern{{base64.StdEncoding.EncodeToString([]byte(text)), wholeWord}}
	}
	var patterns []pattern
	for offset := range 3 {
		core := base64At(sample(text), offset)
		patterns = append(patterns, pattern{core, inBase64})
		if strings.ContainsAny(core, "+/") {
			patterns = append(patterns, pattern{strings.ReplaceAll(strings.ReplaceAll(core, "+", "-"), "/", "_"), inBase64})
		}
	}
	return patterns
}

// numericPatterns returns patterns for text in hex, and as a list of bytes in Go's and JSON's formats.
func numericPatterns(text string) []pattern {
	if isTooShort(text) {
		return nil
	}
	data := sample(text)
	decimal := trimDelimiters(fmt.Sprintf("%d", data))
	return []pattern{
		{hex.EncodeToString(data), inBase64},
		{decimal, inByteList},
		{strings.ReplaceAll(decimal, " ", ","), inByteList},
		{trimDelimiters(strings.TrimPrefix(fmt.Sprintf("%#v", data), "[]byte")), inByteList},
	}
}

// base64At encodes data as if it followed offset other bytes, and returns the characters that depend on data alone.
func base64At(data []byte, offset int) string {
	encoding := base64.RawStdEncoding
	encoded := encoding.EncodeToString(append(make([]byte, offset), data...))
	return encoded[encoding.EncodedLen(offset) : (offset+len(data))*8/6]
}

func goQuoted(text string) string {
	return trimDelimiters(strconv.Quote(text))
}

func jsonQuoted(text string) string {
	quoted, _ := json.Marshal(text) // A string always marshals.
	return trimDelimiters(string(quoted))
}

// trimDelimiters drops the quotes or brackets around text.
func trimDelimiters(text string) string {
	return text[1 : len(text)-1]
}
