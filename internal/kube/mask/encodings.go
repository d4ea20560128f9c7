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

// sampleLength is how much of a long value is looked for in encoded text. The whole run is then hidden.
const sampleLength = 48

// escaped returns text in the forms that it takes in manifests, URLs and the apiserver's errors.
func escaped(text string, where reach) []needle {
	needles := []needle{{text, where}}
	add := func(forms ...string) {
		for _, form := range forms {
			if !slices.Contains(needles, needle{form, where}) {
				needles = append(needles, needle{form, where})
			}
		}
	}
	if query := url.QueryEscape(text); query != text {
		add(query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(text), url.User(text).String())
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"'\<>&`, r) }) {
		inGo, inJSON := goQuoted(text), jsonQuoted(text)
		add(inGo, inJSON, goQuoted(inGo), goQuoted(inJSON), // twice for a patch that an error quotes
			unwrap(strconv.QuoteToASCII(text)), strings.ReplaceAll(text, "'", "''"), html.EscapeString(text))
	}
	return needles
}

// sample takes the middle, since files of one kind start and end alike.
func sample(text string) []byte {
	start := max(len(text)-sampleLength, 0) / 2
	return []byte(text[start:min(start+sampleLength, len(text))])
}

// inBase64Forms finds text inside base64, whatever was encoded before it.
func inBase64Forms(text string) []needle {
	if isSmall(text) {
		return []needle{{base64.StdEncoding.EncodeToString([]byte(text)), wholeWord}}
	}
	var needles []needle
	for offset := range 3 {
		core := base64At(sample(text), offset)
		needles = append(needles, needle{core, inBase64})
		if strings.ContainsAny(core, "+/") {
			needles = append(needles, needle{strings.ReplaceAll(strings.ReplaceAll(core, "+", "-"), "/", "_"), inBase64})
		}
	}
	return needles
}

// asNumbers finds text in hex, and as Go and JSON print a list of bytes.
func asNumbers(text string) []needle {
	if isSmall(text) {
		return nil
	}
	data := sample(text)
	decimal := unwrap(fmt.Sprintf("%d", data))
	return []needle{
		{hex.EncodeToString(data), inBase64},
		{decimal, inByteList},
		{strings.ReplaceAll(decimal, " ", ","), inByteList},
		{unwrap(strings.TrimPrefix(fmt.Sprintf("%#v", data), "[]byte")), inByteList},
	}
}

// base64At returns the characters that data alone decides when it is encoded after offset other bytes.
func base64At(data []byte, offset int) string {
	encoding := base64.RawStdEncoding
	encoded := encoding.EncodeToString(append(make([]byte, offset), data...))
	return encoded[encoding.EncodedLen(offset) : (offset+len(data))*8/6]
}

func goQuoted(text string) string {
	return unwrap(strconv.Quote(text))
}

func jsonQuoted(text string) string {
	quoted, _ := json.Marshal(text) // a string always marshals
	return unwrap(string(quoted))
}

// unwrap drops the quotes or brackets around text.
func unwrap(text string) string {
	return text[1 : len(text)-1]
}
