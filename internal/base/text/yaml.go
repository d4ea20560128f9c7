package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// UnmarshalStrict reads one YAML or JSON document into a value with json tags. Errors give file and line.
//
// An unknown key is an error, unless it starts with "x-", which leaves room for anchors. A string keeps
// its spelling, so 1.30 is not 1.3. Where the type is any, the result is Helm's: yes is true, and numbers
// are float64. A value with the method Validate() error is validated as soon as it is read.
func UnmarshalStrict(filename string, data []byte, into any) error {
	data, err := Decode(data)
	if err != nil {
		return fmt.Errorf("%s: %w", filename, err)
	}
	document, err := onlyDocument(data)
	if err != nil {
		return Locate(filename, data, err)
	}
	if document == nil {
		return nil
	}
	return decoder{filename}.decode(document, "the file", reflect.ValueOf(into).Elem())
}

// onlyDocument returns the root of the file's single document, or nil if the file has only comments and document
// markers.
func onlyDocument(data []byte) (*yaml.Node, error) {
	var only *yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := stream.Decode(&document); errors.Is(err, io.EOF) {
			return only, nil
		} else if err != nil {
			return nil, err
		}
		// The library detects duplicate keys, alias cycles and excessive aliasing only while it decodes.
		var content any
		switch err := document.Decode(&content); {
		case err != nil:
			return nil, err
		case content == nil:
		case only != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; merge it into the first", document.Line)
		default:
			only = document.Content[0]
		}
	}
}

// Locate rewrites a YAML library's error about data as file:line, and names a tab or a no-break space where that is the cause.
func Locate(filename string, data []byte, err error) error {
	message, line := err.Error(), 0
	if _, rest, found := strings.Cut(message, "line "); found {
		number, problem, _ := strings.Cut(rest, ": ")
		if parsed, err := strconv.Atoi(number); err == nil {
			line, message = parsed, problem
		}
	}
	message = strings.TrimPrefix(message, "yaml: ")
	// The libraries leave the first line's number out of a syntax error.
	if strings.HasPrefix(message, "found ") || strings.HasPrefix(message, "did not find ") || strings.HasSuffix(message, " in this context") {
		line = max(line, 1)
	}
	if strings.Contains(message, "tab character") || strings.Contains(message, "cannot start any token") {
		// The reported line can be that of the value before the tab.
		for i, content := range bytes.Split(data, []byte("\n")) {
			if i+1 >= line && bytes.HasPrefix(bytes.TrimLeft(content, " -"), []byte("\t")) {
				return fmt.Errorf("%s:%d: this line is indented with a tab; YAML needs spaces", filename, i+1)
			}
		}
	}
	if before, _, found := bytes.Cut(data, []byte(":\u00a0")); found && strings.HasPrefix(message, "mapping values") {
		line, message = bytes.Count(before, []byte("\n"))+1, "a no-break space follows the colon; YAML needs a plain one"
	}
	if line == 0 {
		return fmt.Errorf("%s: %s", filename, message)
	}
	return fmt.Errorf("%s:%d: %s", filename, line, message)
}
