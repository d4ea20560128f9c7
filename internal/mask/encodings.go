package mask

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
)

// encodings returns the forms that text takes in manifests, URLs and the apiserver's errors.
func encodings(text string, plain reach) []needle {
	var needles []needle
	for _, form := range []string{
		text,
		goQuoted(text),
		goQuoted(goQuoted(text)),
		unwrap(strconv.QuoteToASCII(text)),
		jsonQuoted(text),
		goQuoted(jsonQuoted(text)), // a patch, quoted in an error
		strings.ReplaceAll(text, "'", "''"),
		html.EscapeString(text),
		url.QueryEscape(text),
		strings.ReplaceAll(url.QueryEscape(text), "+", "%20"),
		url.PathEscape(text),
		url.User(text).String(),
	} {
		needles = append(needles, needle{form, plain})
	}
	data := []byte(text)
	if isSmall(text) {
		return append(needles, needle{base64.StdEncoding.EncodeToString(data), wholeWord})
	}
	needles = append(needles, needle{hex.EncodeToString(data), inBase64})
	for _, list := range []string{
		unwrap(fmt.Sprintf("%d", data)),
		strings.ReplaceAll(unwrap(fmt.Sprintf("%d", data)), " ", ","),
		unwrap(strings.TrimPrefix(fmt.Sprintf("%#v", data), "[]byte")),
	} {
		needles = append(needles, needle{list, anywhere})
	}
	for offset := range 3 {
		needles = append(needles,
			needle{base64At(base64.RawStdEncoding, data, offset), inBase64},
			needle{base64At(base64.RawURLEncoding, data, offset), inBase64})
	}
	return needles
}

// base64At returns the characters that data alone decides when it is encoded after offset other bytes.
func base64At(encoding *base64.Encoding, data []byte, offset int) string {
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
