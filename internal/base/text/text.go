// Package text reads the files that users write, and reports mistakes in them with a file name and a line.
//
// [ReadFile] handles byte order marks, UTF-16 and pipes. [UnmarshalStrict] decodes YAML into structs and rejects
// unknown keys. [Place] finds the line of a value, and [Suggest] proposes a correction for a misspelt word.
package text

import (
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile returns a file's text as UTF-8.
func ReadFile(path string) ([]byte, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	data, err = Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// Decode removes a byte order mark. If the mark indicates UTF-16, it converts the text to UTF-8.
func Decode(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return decoded, err
}
